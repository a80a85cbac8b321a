#!lua flags=no-writes
-- When a config document last stopped being the current one.

local replaced = unpack(KEYS)
local digest = unpack(ARGV)
return redis.call('ZSCORE', replaced, digest)
