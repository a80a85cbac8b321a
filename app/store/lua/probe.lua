#!lua
-- Redis refuses a script that may write, whenever it would refuse a write.
return 1
