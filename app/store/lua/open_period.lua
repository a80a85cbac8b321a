#!lua flags=allow-oom
-- Open the next period, unless another worker already has, or a newer config has opened one.
-- KEYS: head, periods, plan. Returns the head as it then stands.

local head, periods, plan = KEYS[1], KEYS[2], KEYS[3]
local expected, revision, diverted = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local cells = ARGV[4] -- more fields for the head follow
local PERIOD = '<dIIB' -- start, first cell, config revision, whether everyone sees one arm

local current = redis.call('HMGET', head, 'period', 'revision', 'start')
if (tonumber(current[1]) or 0) == expected and (tonumber(current[2]) or 0) <= revision then
  local start = math.max(clock(), tonumber(current[3]) or 0)
  local first_cell = (redis.call('APPEND', plan, cells) - #cells) / PLAN_SIZE
  redis.call('APPEND', periods, struct.pack(PERIOD, start, first_cell, revision, diverted))
  redis.call('HSET', head, 'period', expected + 1, 'revision', revision, 'start', start,
    'first_cell', first_cell, 'plan', cells, unpack(ARGV, 5))
end
return { redis.call('TIME'), redis.call('HGETALL', head) }
