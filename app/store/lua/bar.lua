#!lua
-- Keep an id out of an experiment, unless it is in it already.

local header, units = unpack(KEYS)
local unit = unpack(ARGV)
if redis.call('EXISTS', header) == 1 then redis.call('HSETNX', units, unit, BARRED) end
