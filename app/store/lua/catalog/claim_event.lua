#!lua flags=allow-oom
-- Returns how often the next delivery has failed, and its event if it is now the caller's to post.
-- No other worker gets it until the claim has run out.

local events, delivery = unpack(KEYS)
local claim_seconds, first_backlog_seconds = unpack(ARGV)

local now = clock()
redis.call('HSETNX', delivery, 'done', string.format('%.0f', (now - first_backlog_seconds) * 1000))
local done, not_before, failures = unpack(redis.call('HMGET', delivery, 'done', 'not_before', 'failures'))
local event = now >= (tonumber(not_before) or 0)
  and redis.call('ZRANGE', events, '(' .. done, '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1]
if event then redis.call('HSET', delivery, 'not_before', now + claim_seconds) end
return { tonumber(failures) or 0, event or false }
