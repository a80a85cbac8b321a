#!lua
-- Free an id that is a name for a unit that has been forgotten. KEYS: the id's hash.
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end
