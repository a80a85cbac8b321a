#!lua flags=allow-oom
-- Store changed entries as the next version, unless the catalog has changed since it was read.
-- ARGV: the stamp that was read, a new stamp, the store format, then names and entries.

if (redis.call('HGET', KEYS[1], 'stamp') or '') ~= ARGV[1] then return 0 end
for index = 4, #ARGV, 2 do
  redis.call('HSET', KEYS[2], ARGV[index], ARGV[index + 1])
end
redis.call('HSET', KEYS[1], 'stamp', ARGV[2], 'format', ARGV[3])
return redis.call('HINCRBY', KEYS[1], 'version', 1)
