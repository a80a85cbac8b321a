#!lua
-- Make an id that is not enrolled another name for a unit that is. KEYS: the id's hash.
return redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])
