-- For scripts that take a batch of items, each of which starts with a unit. batches.py calls them.

local WRITES = '<dd' -- before the answers: the header's count of writes, as found and as left
local REDIRECTION = '<Hc8' -- after the answers: an item's index, and the unit to send it again for

local redirections = {}

-- The unit that an alias names has keys of its own, which this call was not given.
local function redirect(index, unit)
  redirections[#redirections + 1] = struct.pack(REDIRECTION, index, unit)
end

local function reply(header, writes, has_written, answers)
  local found = tonumber(writes) or 0
  local left = has_written and redis.call('HINCRBY', header, 'writes', '1') or found
  return struct.pack(WRITES, found, left) .. table.concat(answers) .. table.concat(redirections)
end
