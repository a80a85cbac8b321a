#!lua flags=allow-oom
-- Store a new version of the config, unless the catalog has changed since it was read.
-- KEYS: header, entries, history, texts.
-- ARGV: the stamp that was read, a new stamp, the store format, the version, an old version to
-- drop, the new one's history record and text, then the names and entries that change.

local header, entries, history, texts = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
if (redis.call('HGET', header, 'stamp') or '') ~= ARGV[1] then return 0 end

redis.call('HSET', header, 'stamp', ARGV[2], 'format', ARGV[3], 'version', ARGV[4])
for key, value in pairs({ [history] = ARGV[6], [texts] = ARGV[7] }) do
  redis.call('HSET', key, ARGV[4], value)
  redis.call('HDEL', key, ARGV[5])
end
for index = 8, #ARGV, 2 do
  redis.call('HSET', entries, ARGV[index], ARGV[index + 1])
end
return 1
