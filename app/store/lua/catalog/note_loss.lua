#!lua flags=allow-oom
-- Note that data was lost. The first account of it stays.

local losses = unpack(KEYS)
local name, account = unpack(ARGV)
return redis.call('HSETNX', losses, name, account)
