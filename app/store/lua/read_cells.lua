#!lua flags=no-writes
-- A run of cells from each table in KEYS. The further ARGV are the sizes of their cells.

local first, after = unpack(ARGV, 1, 2)

local reply = {}
for index, key in ipairs(KEYS) do
  local size = ARGV[2 + index]
  reply[index] = redis.call('GETRANGE', key, first * size, after * size - 1)
end
return reply
