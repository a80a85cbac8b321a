-- Put in front of every script. layout.py reads the same formats.

local UNIT = '<I4I5HH' -- cell, enrolment time in 1/100 s, segment bits, converted-metric bits
local UNIT_CELL = '<I4'
local PLAN, PLAN_SIZE = '<dHHB', 13 -- weight, arm, listed-metric bits, whether the arm is listed
local ALIAS_SIZE = 8 -- a record of this size is the key of the unit that its id is a name for
local REDIRECTION = '<Hc8' -- after the answers, for each item that met one: its index, that unit
local NO_ARM = 65535

-- Globals are slow to reach, and these are used for every item.
local redis, struct, math, KEYS = redis, struct, math, KEYS

local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
end

-- A table that computes each entry when it is first asked for.
local function memo(compute)
  return setmetatable({}, { __index = function(known, key)
    local value = compute(key)
    known[key] = value
    return value
  end })
end

-- A cell's weight, arm and metrics.
local function plan_of(plan_key, cell)
  local offset = cell * PLAN_SIZE
  return struct.unpack(PLAN, redis.call('GETRANGE', plan_key, offset, offset + PLAN_SIZE - 1))
end

-- Units that expire alternate between two sets of hashes, a generation at a time. A set is gone
-- one second before its next turn, and its youngest unit is then a whole lifetime old.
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
