-- Put in front of every script of the catalog.

local function clock()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1e6
end

-- Each write gives the catalog a new random stamp, and adds a line to the list `changes`, newest
-- first: the stamp after it, the stamp before it, and the names of the records that it changed.
local CHANGE = '^(%x*) (%x*) (.*)$'
local CHANGES_KEPT = 256

local function stamp_of(header)
  return redis.call('HGET', header, 'stamp') or ''
end

local function log_change(header, changes, stamp, format, sequence, names)
  redis.call('LPUSH', changes, stamp .. ' ' .. stamp_of(header) .. ' ' .. table.concat(names, ' '))
  redis.call('LTRIM', changes, 0, CHANGES_KEPT - 1)
  redis.call('HSET', header, 'stamp', stamp, 'format', format, 'sequence', sequence)
end

-- The names that have changed since the catalog had this stamp; nil if the list cannot tell.
local function changed_since(header, changes, stamp)
  local names, reached = {}, stamp_of(header)
  for index = 0, CHANGES_KEPT do
    if reached == stamp then return names end
    local after, before, changed = (redis.call('LINDEX', changes, index) or ''):match(CHANGE)
    if after ~= reached then return nil end
    for name in changed:gmatch('%S+') do names[name] = true end
    reached = before
  end
end

-- Events are a sorted set of "ID JSON". An id is the time in milliseconds, or the last id plus one,
-- so that ids go on rising after a restore. Those that await delivery are kept for longer.
local EVENTS_KEPT, UNDELIVERED_KEPT = 10000, 100000

local function add_event(events, delivery, event)
  local last = redis.call('ZRANGE', events, -1, -1, 'WITHSCORES')[2] or 0
  local id = string.format('%.0f', math.max(last + 1, clock() * 1000))
  redis.call('ZADD', events, id, id .. ' ' .. event)
  local count = redis.call('ZCARD', events)
  local delivered = redis.call('ZCOUNT', events, 0, redis.call('HGET', delivery, 'done') or id)
  local spare = math.min(count - EVENTS_KEPT, math.max(delivered, count - UNDELIVERED_KEPT), 100)
  if spare > 0 then redis.call('ZREMRANGEBYRANK', events, 0, spare - 1) end
end
