#!lua flags=no-writes
-- The first events after an id.

local events = unpack(KEYS)
local after, most = unpack(ARGV)
return redis.call('ZRANGE', events, '(' .. after, '+inf', 'BYSCORE', 'LIMIT', 0, most)
