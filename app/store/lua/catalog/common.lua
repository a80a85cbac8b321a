-- Put in front of every script of the catalog.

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
