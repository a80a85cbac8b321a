#!lua
-- Look units up, and enrol and count the new ones that come with an arm.
-- More KEYS: the unit tables, then each unit's hash (two if units expire).
-- Answers with each unit, its state, arm and probability; nil if the period is not current.

local header, cell_weights = unpack(KEYS, 1, 2)
local period, table_count, lifetime, draws = unpack(ARGV)
table_count, lifetime = tonumber(table_count), tonumber(lifetime)

local DRAW, DRAW_SIZE = '<c8I4', 12 -- unit, and its choice: the arm, then the segment bits
local ANSWER, ABSENT, NEW, RETURNING, KEPT_OUT = '<BHd', 0, 1, 2, 3 -- after the unit
local NOT_ENROLLED = struct.pack(ANSWER, ABSENT, NO_ARM, 0)
local ANY_PERIOD, FIRST_TABLE = '-1', 3

local current_period, first_cell, first_unit_at, writes =
  unpack(redis.call('HMGET', header, 'period', 'first_cell', 'first_unit_at', 'writes'))
if current_period ~= period and period ~= ANY_PERIOD then return false end

local now = clock()
local sets, newest, expiry = 1, 0, nil
if lifetime > 0 then sets, newest, expiry = 2, generation_at(now, lifetime) end

local returning = memo(function(cell)
  local weight, arm = weights_of(cell_weights, cell)
  return struct.pack(ANSWER, RETURNING, arm, weight)
end)

-- New units with the same arm and segments share their record, their answer and one count.
local cohorts = memo(function(choice)
  local arm, segments = choice % 65536, math.floor(choice / 65536)
  local cell = first_cell + arm
  return {
    arm = arm, segments = segments, units = 0,
    record = struct.pack(UNIT, cell, math.floor(now * 100), segments, 0),
    answer = struct.pack(ANSWER, NEW, arm, (weights_of(cell_weights, cell))),
  }
end)

local answers = {}
for index = 0, #draws / DRAW_SIZE - 1 do
  local unit, choice = struct.unpack(DRAW, draws, index * DRAW_SIZE + 1)
  local place = FIRST_TABLE + table_count + index * sets
  local record, answer = find_record(unit, place, sets), NOT_ENROLLED
  if not record then
    if choice % 65536 ~= NO_ARM then
      local cohort, hash = cohorts[choice], KEYS[place + newest]
      redis.call('HSET', hash, unit, cohort.record)
      if expiry then redis.call('EXPIREAT', hash, expiry, 'NX') end
      answer, cohort.units = cohort.answer, cohort.units + 1
    end
  elseif #record > KEY_SIZE then
    answer = returning[struct.unpack(UNIT_CELL, record)]
  elseif record == BARRED then
    answer = struct.pack(ANSWER, KEPT_OUT, NO_ARM, 0)
  else
    redirect(index, record)
  end
  answers[2 * index + 1], answers[2 * index + 2] = unit, answer
end

local added = memo(function() return {} end) -- by table, then by arm
local function count(table_index, arm, units)
  added[table_index][arm] = (added[table_index][arm] or 0) + units
end
for _, cohort in pairs(cohorts) do
  for_each_table(cohort.segments, count, cohort.arm, cohort.units)
end
for table_index, arms in pairs(added) do
  for arm, units in pairs(arms) do
    local unit_table = KEYS[FIRST_TABLE + table_index]
    redis.call('BITFIELD', unit_table, 'INCRBY', 'i64', '#' .. first_cell + arm, units)
    if table_index == 0 then redis.call('HINCRBY', header, 'units:' .. arm, units) end
  end
end
if next(cohorts) and not first_unit_at then redis.call('HSET', header, 'first_unit_at', now) end
return reply(header, writes, next(cohorts), answers)
