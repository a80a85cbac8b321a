#!lua flags=allow-oom
-- Erase the claim on a forgotten unit, and the alias that came with it.

local claims, aliases = unpack(KEYS)
local unit, alias = unpack(ARGV)

if redis.call('HGET', aliases, alias) == unit then redis.call('HDEL', aliases, alias) end
redis.call('HDEL', claims, unit, unit .. IN_TWO_ARMS)
