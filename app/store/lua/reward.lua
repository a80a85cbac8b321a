#!lua
-- Credit rewards on one metric to the cells in which their units were enrolled.
-- KEYS: head, plan, the metric's tables, then for each reward its unit's hash (two if units
-- expire) and, for a sum, as many hashes of events.
-- Returns a status and an arm for each reward; nil if the caller's config is not current, since
-- it may then not know every arm and segment.

local head, plan = KEYS[1], KEYS[2]
local metric, is_sum, most = tonumber(ARGV[1]), ARGV[2] == 'sum', tonumber(ARGV[3])
local window, tables, lifetime = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local revision, rewards = ARGV[7], ARGV[8]
local REWARD, REWARD_SIZE = '<c8c8dB', 25 -- unit, event, value, whether it named the experiment
local CELL, CELL_SIZE = '<ddddd', 40 -- conversions, total, squares, delays, squared delays
local CELLS = 2 ^ 32
local ANSWER, RECORDED, DUPLICATE, LATE, UNASSIGNED = '<BH', 0, 1, 2, 3

if redis.call('HGET', head, 'revision') ~= revision then return false end

local now, band, log = clock(), bit.band, math.log
local sets = lifetime > 0 and 2 or 1
local metric_bit, metric_byte = 2 ^ metric, string.char(metric)

local tallies = {} -- by arm for recorded rewards, and by name for the others
local function tally(name, amount)
  tallies[name] = (tallies[name] or 0) + amount
end

-- The arm of each cell, or false if the metric was not listed in its period.
local arms = memo(function(cell)
  local _, arm, covered = plan_of(plan, cell)
  return band(covered, metric_bit) ~= 0 and arm
end)

-- Units with the same cell and segments are added up first: as in CELL, then their rewards' count.
local cohorts = memo(function() return { 0, 0, 0, 0, 0, 0 } end)

-- Add an event of a sum to its unit's total. Returns the total before it.
local function note_event(hash_index, unit, event, value)
  local events, total_field = KEYS[hash_index + sets], unit .. metric_byte
  local stored = redis.call('HGET', events, total_field)
  local before = stored and struct.unpack('<d', stored) or 0
  redis.call('HSET', events, total_field, struct.pack('<d', before + value), total_field .. event, '')
  if lifetime > 0 then
    redis.call('PEXPIREAT', events, redis.call('PEXPIRETIME', KEYS[hash_index]))
  end
  return before
end

local function credit(hash_index, record, unit, event, value)
  local cell, enrolled_at, segments, converted = struct.unpack(UNIT, record)
  local arm = arms[cell]
  if not arm then return UNASSIGNED, NO_ARM end
  if is_sum then
    local field = unit .. metric_byte .. event
    if redis.call('HEXISTS', KEYS[hash_index + sets], field) == 1 then return DUPLICATE, arm end
  elseif band(converted, metric_bit) ~= 0 then
    return DUPLICATE, arm
  end
  local age = now - enrolled_at / 100
  if age > window then return LATE, arm end
  if value > most then
    value = most
    tally('capped', 1)
  end

  local before = is_sum and note_event(hash_index, unit, event, value) or 0
  if value == 0 then return RECORDED, arm end
  if not is_sum then
    local marked = struct.pack(UNIT, cell, enrolled_at, segments, converted + metric_bit)
    redis.call('HSET', KEYS[hash_index], unit, marked)
  end
  local sums = cohorts[segments * CELLS + cell]
  sums[2], sums[3], sums[6] = sums[2] + value, sums[3] + value * (2 * before + value), sums[6] + 1
  if before == 0 then
    local delay = age > 0 and log(1 + 24 * age / window) or 0 -- as stats/speed_guard.py has it
    sums[1], sums[4], sums[5] = sums[1] + 1, sums[4] + delay, sums[5] + delay * delay
  end
  return RECORDED, arm
end

local packed = memo(function(both) return struct.pack(ANSWER, both % 4, math.floor(both / 4)) end)
local answers, redirections = {}, {}
local keys_each = is_sum and 2 * sets or sets
for index = 0, #rewards / REWARD_SIZE - 1 do
  local unit, event, value, named = struct.unpack(REWARD, rewards, index * REWARD_SIZE + 1)
  local hash_index = 3 + tables + index * keys_each
  local record = redis.call('HGET', KEYS[hash_index], unit)
  if not record and sets == 2 then
    hash_index = hash_index + 1
    record = redis.call('HGET', KEYS[hash_index], unit)
  end
  local status, arm = UNASSIGNED, NO_ARM
  if record and #record == ALIAS_SIZE then -- it is tallied when it comes again
    redirections[#redirections + 1] = struct.pack(REDIRECTION, index, record)
  else
    if record then status, arm = credit(hash_index, record, unit, event, value) end
    if status >= LATE and value > 0 then
      if status == LATE then tally('late', 1) elseif named == 1 then tally('unassigned', 1) end
    end
  end
  answers[index + 1] = packed[arm * 4 + status]
end

local changed = memo(function() return {} end) -- by table, then by cell
local function add(table_index, cell, sums)
  if table_index >= tables then return end -- a segment of a config that Redis has lost
  local totals = changed[table_index][cell]
  if not totals then
    local offset = cell * CELL_SIZE
    local stored = redis.call('GETRANGE', KEYS[3 + table_index], offset, offset + CELL_SIZE - 1)
    totals = stored == '' and { 0, 0, 0, 0, 0 } or { struct.unpack(CELL, stored) }
    changed[table_index][cell] = totals
  end
  for field = 1, 5 do totals[field] = totals[field] + sums[field] end
end
for cohort, sums in pairs(cohorts) do
  local cell = cohort % CELLS
  for_each_table(math.floor(cohort / CELLS), add, cell, sums)
  tally(arms[cell], sums[6])
end
for table_index, cells in pairs(changed) do
  for cell, totals in pairs(cells) do
    redis.call('SETRANGE', KEYS[3 + table_index], cell * CELL_SIZE, struct.pack(CELL, unpack(totals)))
  end
end
for name, amount in pairs(tallies) do
  local field = tonumber(name) and 'recorded:' .. metric .. ':' .. name or name .. ':' .. metric
  redis.call('HINCRBY', head, field, amount)
end
return table.concat(answers) .. table.concat(redirections)
