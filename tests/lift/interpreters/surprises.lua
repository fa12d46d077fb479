-- Each part changes something that compiled code may have thought it knew.

-- A closure changes the type of a local of its maker.
local shared = 1
local function change() shared = shared + 0.5 end
for _ = 1, 2 do
  local before = shared + 1
  change()
  print(before, shared + 1)
end

-- A metamethod deepens the recursion until the stack moves, and gives another type.
local function depth(n) if n == 0 then return 0 end return 1 + depth(n - 1) end
local odd = setmetatable({}, {__add = function() return tostring(depth(20000)) end})
local total = 1
for i = 1, 3 do
  local x = i == 2 and odd or i
  total = total + (x + 1)
end
print(total)

-- The collector clears dead registers, which are then used again for the same type.
for i = 1, 3 do
  do local a, b, c, d = 1, 2, 3, 4 total = total + a + b + c + d end
  collectgarbage()
  do local a, b, c, d = 5, 6, 7, 8 print(i, a, b, c, d) end
end

-- Loops of every type of bound.
for _, bounds in ipairs({{1, 2.5, 1}, {1.5, 3, 1}, {1, 2, 0.5}, {3, 1, -2}, {1, 0, 1}}) do
  for i = bounds[1], bounds[2], bounds[3] do io.write(i, " ") end
  for i = bounds[1], bounds[2] do io.write(i, " ") end
  print()
end

-- Errors name their lines, and tail calls take no stack.
print(pcall(function() local t = nil; return t.field end))
print(pcall(function() for _ = 1, 10, 0 do end end))
local function spin(n) if n == 0 then return "spun" end return spin(n - 1) end
print(spin(300000), load("return 6 * 7")())

-- A coroutine yields through compiled frames.
local function inner(n) return coroutine.yield(n) + 1 end
local resume = coroutine.wrap(function() for i = 1, 3 do print(inner(i) * 2) end end)
resume() resume(10) resume(20.5) resume(30)

-- A hook starts in the middle of a function.
local lines = {}
local function trace() debug.sethook(function(_, line) lines[#lines + 1] = line end, "l") end
trace()
total = total + 1
debug.sethook()
print(table.concat(lines, " "))

-- The debug library sets a local.
local function poke() debug.setlocal(2, 1, "text") debug.sethook() end
local function victim()
  local number = 1
  poke()
  return number == 1, number
end
print(victim())
print("done")
