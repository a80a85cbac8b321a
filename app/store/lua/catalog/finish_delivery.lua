#!lua flags=allow-oom
-- End a claim: the event was delivered, or else is to be tried again after a pause.

local delivery = unpack(KEYS)
local id, failures, pause = unpack(ARGV)

if tonumber(id) <= (tonumber(redis.call('HGET', delivery, 'done')) or 0) then return end
if failures == '0' then redis.call('HSET', delivery, 'done', id) end
redis.call('HSET', delivery, 'failures', failures, 'not_before', clock() + pause)
