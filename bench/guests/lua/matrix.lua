-- Nested tables of floats: multiplies matrices.
local function make(n, seed)
  local rows = {}
  for i = 1, n do
    local row = {}
    for j = 1, n do row[j] = (i * seed + j) % 7 / 3 end
    rows[i] = row
  end
  return rows
end
local function multiply(a, b, n)
  local product = {}
  for i = 1, n do
    local left, row = a[i], {}
    for j = 1, n do
      local sum = 0
      for k = 1, n do sum = sum + left[k] * b[k][j] end
      row[j] = sum
    end
    product[i] = row
  end
  return product
end
print(string.format("%.3f", multiply(make(260, 3), make(260, 5), 260)[17][42]))
