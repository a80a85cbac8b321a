#!lua flags=no-writes
-- One field of a hash, or with no field all of it.

local hash = unpack(KEYS)
local field = unpack(ARGV)
return field == '' and redis.call('HGETALL', hash) or redis.call('HGET', hash, field)
