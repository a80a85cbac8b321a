#!lua flags=allow-oom
-- Remove one field of a hash, or with no field all of it.

local hash = unpack(KEYS)
local field = unpack(ARGV)
return field == '' and redis.call('DEL', hash) or redis.call('HDEL', hash, field)
