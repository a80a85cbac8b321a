#!lua
-- Look units up, and enrol and count the new ones that come with an arm.
-- KEYS: head, plan, the unit tables, then each unit's hash (two if units expire).
-- Returns each unit with its standing, arm and probability; nil if the period is not current.

local head, plan = KEYS[1], KEYS[2]
local period, tables, lifetime, draws = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local DRAW, DRAW_SIZE = '<c8I4', 12 -- unit, and its choice: the arm, then the segment bits
local ANSWER, ABSENT, NEW, RETURNING = '<BHd', 0, 1, 2 -- after the unit
local NOT_ENROLLED = struct.pack(ANSWER, ABSENT, NO_ARM, 0)
local ANY_PERIOD = '-1'

local current = redis.call('HMGET', head, 'period', 'first_cell', 'first_unit_at')
if current[1] ~= period and period ~= ANY_PERIOD then return false end

local now, first_cell = clock(), tonumber(current[2])
local sets, newest, expiry = 1, 0, nil
if lifetime > 0 then sets, newest, expiry = 2, generation_at(now, lifetime) end

local returning = memo(function(cell)
  local weight, arm = plan_of(plan, cell)
  return struct.pack(ANSWER, RETURNING, arm, weight)
end)

-- New units with the same arm and segments share their record, their answer and one count.
local cohorts = memo(function(choice)
  local arm, segments = choice % 65536, math.floor(choice / 65536)
  local cell = first_cell + arm
  return {
    arm = arm, segments = segments, units = 0,
    record = struct.pack(UNIT, cell, math.floor(now * 100), segments, 0),
    answer = struct.pack(ANSWER, NEW, arm, (plan_of(plan, cell))),
  }
end)

local answers, redirections = {}, {}
for index = 0, #draws / DRAW_SIZE - 1 do
  local unit, choice = struct.unpack(DRAW, draws, index * DRAW_SIZE + 1)
  local hashes = 3 + tables + index * sets
  local hash, answer = KEYS[hashes + newest], NOT_ENROLLED
  local record = redis.call('HGET', hash, unit)
    or (expiry and redis.call('HGET', KEYS[hashes + 1 - newest], unit))
  if record and #record == ALIAS_SIZE then
    redirections[#redirections + 1] = struct.pack(REDIRECTION, index, record)
  elseif record then
    answer = returning[struct.unpack(UNIT_CELL, record)]
  elseif choice % 65536 ~= NO_ARM then
    local cohort = cohorts[choice]
    redis.call('HSET', hash, unit, cohort.record)
    if expiry then redis.call('EXPIREAT', hash, expiry, 'NX') end
    answer, cohort.units = cohort.answer, cohort.units + 1
  end
  answers[2 * index + 1], answers[2 * index + 2] = unit, answer
end

local added = memo(function() return {} end) -- by table, then by arm
local function count(table_index, arm, units)
  added[table_index][arm] = (added[table_index][arm] or 0) + units
end
for _, cohort in pairs(cohorts) do for_each_table(cohort.segments, count, cohort.arm, cohort.units) end
for table_index, arms in pairs(added) do
  for arm, units in pairs(arms) do
    redis.call('BITFIELD', KEYS[3 + table_index], 'INCRBY', 'i64', '#' .. first_cell + arm, units)
    if table_index == 0 then redis.call('HINCRBY', head, 'units:' .. arm, units) end
  end
end
if next(cohorts) and not current[3] then redis.call('HSET', head, 'first_unit_at', now) end
return table.concat(answers) .. table.concat(redirections)
