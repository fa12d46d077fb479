-- Allocation and recursion: builds and walks binary trees.
local function build(depth)
  if depth == 0 then return {} end
  return {build(depth - 1), build(depth - 1)}
end
local function count(tree)
  if tree[1] then return 1 + count(tree[1]) + count(tree[2]) end
  return 1
end
local total = 0
for _ = 1, 30 do total = total + count(build(14)) end
print(total)
