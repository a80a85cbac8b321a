-- Changing one metric's tables. Units with the same cell and segments are a cohort, whose changes
-- are added up first, so that each cell is read and written once.

local CELLS = 2 ^ 32 -- a cohort's number is its segment bits times this, plus its cell

local function no_change()
  return { conversions = 0, total = 0, squares = 0, delays = 0, squared_delays = 0,
    lapsed = 0, capped = 0 }
end

local function added(one, other)
  local sum = no_change()
  for name in pairs(sum) do sum[name] = one[name] + other[name] end
  return sum
end

local function add_conversion(change, delay)
  change.conversions, change.delays = change.conversions + 1, change.delays + delay
  change.squared_delays = change.squared_delays + delay * delay
end

-- One unit's total goes from `before` to `after`.
local function move_total(change, before, after, delay)
  change.total = change.total + (after - before)
  change.squares = change.squares + (after - before) * (after + before)
  if before == 0 and after > 0 then
    add_conversion(change, delay)
  elseif before > 0 and after == 0 then
    change.lapsed = change.lapsed + 1
  end
end

local function change_cell(key, cell, change)
  local offset = cell * REWARDS_SIZE
  local stored = redis.call('GETRANGE', key, offset, offset + REWARDS_SIZE - 1)
  if stored == '' then stored = string.rep('\0', REWARDS_SIZE) end
  local conversions, total, squares, delays, squared_delays = struct.unpack(REWARDS, stored)
  conversions, total = conversions + change.conversions, total + change.total
  squares, delays = squares + change.squares, delays + change.delays
  squared_delays = squared_delays + change.squared_delays

  if change.lapsed > 0 or change.total < 0 then
    local left = conversions - change.lapsed
    if left > 0 then
      -- A unit's own delay is not stored, so one that lapses takes the cell's mean with it.
      delays, squared_delays = delays * left / conversions, squared_delays * left / conversions
      -- Subtracting a huge value must not leave a sum that no units could have.
      total = math.max(0, tidy(total, 0))
      conversions, squares = left, math.max(squares, total * total / left)
    else
      conversions, total, squares, delays, squared_delays = 0, 0, 0, 0, 0
    end
  end
  local changed = struct.pack(REWARDS, conversions, total, squares, delays, squared_delays)
  redis.call('SETRANGE', key, offset, changed)
end

-- `changes` are by cohort. The metric's tables are in KEYS, from `first_table` on.
local function change_tables(header, metric, first_table, table_count, changes)
  local by_table = {}
  local function add(table_index, cell, change)
    if table_index >= table_count then return end -- a segment of a config that Redis has lost
    local cells = by_table[table_index] or {}
    by_table[table_index], cells[cell] = cells, cells[cell] and added(cells[cell], change) or change
  end
  for cohort, change in pairs(changes) do
    for_each_table(math.floor(cohort / CELLS), add, cohort % CELLS, change)
  end
  for table_index, cells in pairs(by_table) do
    for cell, change in pairs(cells) do
      change_cell(KEYS[first_table + table_index], cell, change)
      if change.capped ~= 0 then
        local field = 'capped_amount:' .. metric .. ':' .. table_index
        redis.call('HINCRBYFLOAT', header, field, change.capped)
      end
    end
  end
end
