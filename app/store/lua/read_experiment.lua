#!lua flags=no-writes
-- The time, an experiment's header and the tables in the further KEYS, all as of one instant.

local header = unpack(KEYS, 1, 1)

local reply = { redis.call('TIME'), redis.call('HGETALL', header) }
for index = 2, #KEYS do
  reply[index + 1] = redis.call('GET', KEYS[index]) or ''
end
return reply
