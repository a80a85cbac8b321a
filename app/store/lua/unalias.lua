#!lua
-- An id names a unit that is not enrolled. Returns the key to enrol it under: that unit's, if a
-- login has reserved it, or else the id's own, since a forgotten digest must not be stored again.

local aliases, claims = unpack(KEYS)
local alias, unit = unpack(ARGV)

if redis.call('HGET', claims, unit) == alias then return unit end
if redis.call('HGET', aliases, alias) == unit then redis.call('HDEL', aliases, alias) end
return alias
