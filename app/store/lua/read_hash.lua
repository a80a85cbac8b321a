#!lua flags=no-writes
-- A whole hash, or one field of it.
if ARGV[1] then return redis.call('HGET', KEYS[1], ARGV[1]) end
return redis.call('HGETALL', KEYS[1])
