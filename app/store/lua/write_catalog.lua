#!lua flags=allow-oom
-- Store the config's next version, unless the catalog has changed since it was read.
-- KEYS: header, entries, history, texts.
-- ARGV: the stamp that was read, a new stamp, the store format, how many versions to keep, this
-- one's history record and text, then the names and entries that change.

local header, entries, history, texts = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
if (redis.call('HGET', header, 'stamp') or '') ~= ARGV[1] then return 0 end

redis.call('HSET', header, 'stamp', ARGV[2], 'format', ARGV[3])
local version = redis.call('HINCRBY', header, 'version', 1)
for key, value in pairs({ [history] = ARGV[5], [texts] = ARGV[6] }) do
  redis.call('HSET', key, version, value)
  redis.call('HDEL', key, version - ARGV[4])
end
for index = 7, #ARGV, 2 do
  redis.call('HSET', entries, ARGV[index], ARGV[index + 1])
end
return version
