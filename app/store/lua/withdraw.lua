#!lua
-- Take units that never saw their arm out of the tables, with their rewards, and keep them out.
-- More KEYS: the unit tables, each metric's tables, then for each unit its hash (two if units
-- expire) and as many hashes of events.
-- Answers whether each is out; nil if the caller's config is not current.

local header, cell_weights = unpack(KEYS, 1, 2)
local revision, table_count, metric_count, server_only_bits, lifetime, withdrawals = unpack(ARGV)
table_count, lifetime = tonumber(table_count), tonumber(lifetime)

local WITHDRAWAL, WITHDRAWAL_SIZE = '<c8d', 16 -- unit; and it stays if it entered before this time
local FIRST_TABLE = 3

local current, writes = unpack(redis.call('HMGET', header, 'revision', 'writes'))
if current ~= revision then return false end

local sets, has_written = lifetime > 0 and 2 or 1, false
local changes = memo(function() return memo(no_change) end) -- by metric, then by cohort

local function has_bit(bits, metric)
  return bit.band(bits, 2 ^ metric) ~= 0
end

local function uncount(table_index, cell)
  if table_index >= table_count then return end -- a segment of a config that Redis has lost
  redis.call('BITFIELD', KEYS[FIRST_TABLE + table_index], 'INCRBY', 'i64', '#' .. cell, -1)
end

local function withdraw(place, record, unit, earliest)
  local cell, enrolled_at, segments, converted = struct.unpack(UNIT, record)
  if enrolled_at / 100 < earliest then return false end
  local events, sums = KEYS[place + sets], {}
  for metric = 0, metric_count - 1 do
    local sum = read_sum(events, total_field(unit, metric))
    if has_bit(converted, metric) then sum.total, sum.events = 1, 1 end
    if sum.events > 0 then
      -- What only a back end may count, no browser may take away.
      if has_bit(server_only_bits, metric) then return false end
      sums[metric] = sum
    end
  end

  for metric, sum in pairs(sums) do
    local change = changes[metric][segments * CELLS + cell]
    move_total(change, sum.total, 0)
    change.capped = change.capped - capped_amount(sum)
    remove_sum(events, total_field(unit, metric))
  end
  for_each_table(segments, uncount, cell)
  redis.call('HSET', KEYS[place], unit, BARRED)
  redis.call('HINCRBY', header, 'withdrawn', 1)
  has_written = true
  return true
end

local function bar(place, unit)
  local newest, expiry = 0, nil
  if lifetime > 0 then newest, expiry = generation_at(clock(), lifetime) end
  redis.call('HSET', KEYS[place + newest], unit, BARRED)
  if expiry then redis.call('EXPIREAT', KEYS[place + newest], expiry, 'NX') end
  has_written = true
end

local answers = {}
for index = 0, #withdrawals / WITHDRAWAL_SIZE - 1 do
  local unit, earliest = struct.unpack(WITHDRAWAL, withdrawals, index * WITHDRAWAL_SIZE + 1)
  local first_place = FIRST_TABLE + (1 + metric_count) * table_count + index * 2 * sets
  local record, place = find_record(unit, first_place, sets)
  local is_out = true
  if is_alias(record) then
    redirect(index, record)
  elseif record then
    is_out = record == BARRED or withdraw(place, record, unit, earliest)
  elseif unit ~= BARRED then
    bar(first_place, unit)
  end
  answers[index + 1] = is_out and '\1' or '\0'
end

for metric, by_cohort in pairs(changes) do
  change_tables(header, metric, FIRST_TABLE + (1 + metric) * table_count, table_count, by_cohort)
end
return reply(header, writes, has_written, answers)
