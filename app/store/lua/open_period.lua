#!lua flags=allow-oom
-- Open the next period, unless another worker already has, or a newer config has opened one.
-- More arguments: pairs of a field of the header and its value. Returns the time and the header.

local header, periods, cell_weights = unpack(KEYS)
local after, revision, diverted, cells = unpack(ARGV, 1, 4)

local CLOCK_SLACK = 1 -- nodes' clocks differ by less than this, unless one is wrong

-- A clock that ran ahead has left starts in the future, and nothing would mature until then.
local function pull_back(now, period_count)
  for offset = (period_count - 1) * PERIOD_SIZE, 0, -PERIOD_SIZE do
    local stored = redis.call('GETRANGE', periods, offset, offset + PERIOD_SIZE - 1)
    local start = struct.unpack(PERIOD, stored)
    if start <= now then return end
    local pulled = struct.pack(PERIOD, now, select(2, struct.unpack(PERIOD, stored)))
    redis.call('SETRANGE', periods, offset, pulled)
  end
end

local function number_in(field)
  return tonumber(redis.call('HGET', header, field)) or 0
end

if number_in('period') == tonumber(after) and number_in('revision') <= tonumber(revision) then
  local now = clock()
  local start = math.max(now, number_in('start'))
  if start > now + CLOCK_SLACK then
    start = now
    pull_back(now, redis.call('STRLEN', periods) / PERIOD_SIZE)
  end
  if number_in('first_unit_at') > start then redis.call('HSET', header, 'first_unit_at', start) end

  local first_cell = (redis.call('APPEND', cell_weights, cells) - #cells) / WEIGHTS_SIZE
  redis.call('APPEND', periods, struct.pack(PERIOD, start, first_cell, revision, diverted))
  redis.call('HSET', header, 'period', after + 1, 'revision', revision, 'start', start,
    'first_cell', first_cell, 'plan', cells, unpack(ARGV, 5))
end
return { redis.call('TIME'), redis.call('HGETALL', header) }
