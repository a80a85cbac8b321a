#!lua flags=no-writes
-- The time, an experiment's head and any of its tables, all as of one instant.

local reply = { redis.call('TIME'), redis.call('HGETALL', KEYS[1]) }
for index = 2, #KEYS do
  reply[index + 1] = redis.call('GET', KEYS[index]) or ''
end
return reply
