-- Put in front of every script. layout.py has the same formats.

local PERIOD, PERIOD_SIZE = '<dIIB', 17 -- start, first cell, revision, whether all see one arm
local WEIGHTS, WEIGHTS_SIZE = '<dHHB', 13 -- weight, arm, listed-metric bits, whether it is listed
local REWARDS, REWARDS_SIZE = '<ddddd', 40 -- conversions, total, squares, delays, squared delays
local UNIT = '<I4I5HH' -- cell, enrolment time in 1/100 s, segment bits, converted-metric bits
local UNIT_CELL = UNIT:sub(1, 3)
local TOTAL = '<d' -- what a unit counts for on a sum
local KEY_SIZE = 8 -- a record of this size is an alias: the key of the unit that its id names
local BARRED = 'withdraw' -- an alias to this key, which is never a unit's, keeps its id out
local IN_TWO_ARMS = '2' -- after a unit's key, in a hash of claims: its person has been tallied
local NO_ARM = 65535

-- Globals are slow to reach, and these are used for every item.
local redis, struct, math, KEYS, unpack = redis, struct, math, KEYS, unpack

local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
end

-- A table that computes each value when it is first asked for.
local function memo(compute)
  return setmetatable({}, { __index = function(known, key)
    local value = compute(key)
    known[key] = value
    return value
  end })
end

-- A cell's weight, arm and metrics.
local function weights_of(cell_weights, cell)
  local offset = cell * WEIGHTS_SIZE
  local stored = redis.call('GETRANGE', cell_weights, offset, offset + WEIGHTS_SIZE - 1)
  return struct.unpack(WEIGHTS, stored)
end

local function is_alias(record)
  return record and #record == KEY_SIZE and record ~= BARRED
end

-- A unit's record, and where in KEYS its hash is. A unit that expires may be in either of two.
local function find_record(unit, place, sets)
  local record = redis.call('HGET', KEYS[place], unit)
  if record or sets == 1 then return record, place end
  return redis.call('HGET', KEYS[place + 1], unit), place + 1
end

-- In a hash of events, this field has the unit's total. Its other fields start with it.
local function total_field(unit, metric)
  return unit .. string.char(metric)
end

-- What expires alternates between two sets of hashes, a generation at a time. A set is gone one
-- second before its next turn, and its youngest field is then a whole lifetime old.
local function generation_at(time, lifetime)
  local span = lifetime + 1
  local generation = math.floor(time / span)
  return generation % 2, (generation + 2) * span - 1
end

-- Call `count` for the table of all units (0) and for those of these segments (1 and up).
local function for_each_table(segments, count, ...)
  count(0, ...)
  local index = 1
  while segments > 0 do
    if segments % 2 == 1 then count(index, ...) end
    segments, index = math.floor(segments / 2), index + 1
  end
end
