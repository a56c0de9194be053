-- Attention and rotary embeddings as other exporters write them, with symbolic sizes, from the projections on.

local optimized = require "optimized"
local tap = require "tap"

local SIZES = [[ shape = Shape (q)  batch = Slice (shape, first, second)  length = Slice (shape, second, third)
    folded_batch = Mul (batch, two) ]]
local CONSTANTS = [[ int64[1] first = {0}, int64[1] second = {1}, int64[1] third = {2}, int64[1] two = {2},
    int64[1] rest = {-1}, int64[1] four = {4}, int64[4] heads = {0, 0, 2, 4}, int64[3] rows = {0, 0, 8},
    float half = {0.5} ]]

local function attention(body)
    return ([[g (float[n,s,8] q, float[n,s,8] k, float[n,s,8] v, bool[n,1,s,s] open) => (float[n,s,8] y)
        <%s, float zero = {0}, float low = {-3.4028235e38}> { mask = Where (open, zero, low) %s }]])
        :format(CONSTANTS, body)
end

local function folded(name)
    return ([[ Xh = Reshape (X, heads)  Xt = Transpose <perm = [0, 2, 1, 3]> (Xh)  Xf = Reshape (Xt, flat) ]])
        :gsub("X", name)
end

local function bmm(masking)
    return attention(SIZES .. "flat = Concat <axis = 0> (folded_batch, rest, four)"
        .. folded "q" .. folded "k" .. folded "v" .. [[
        keys = Transpose <perm = [0, 2, 1]> (kf)  raw = MatMul (qf, keys)  scaled = Mul (raw, half) ]] .. masking .. [[
        o = MatMul (p, vf)  tall = Concat <axis = 0> (batch, two, length, four)  oh = Reshape (o, tall)
        ot = Transpose <perm = [0, 2, 1, 3]> (oh)  y = Reshape (ot, rows)]])
end

local function rotary(body)
    return ([[g (float[n,2,s,4] x, float[n,1,s,2] c, float[n,1,s,2] z) => (float[n,2,s,4] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] last = {-1}, int64[1] far = {99},
        int64[4] whole = {0, 0, 0, 4}, int64[5] pairs = {0, 0, 0, 2, 2}, int64[5] twice = {1, 1, 1, 1, 2},
        int64 even_lane = {0}, int64 odd_lane = {1}> { %s }]]):format(body)
end

optimized {
    { "heads that are folded into the batch around a mask", "Where Attention", opset = 23, bmm [[
        square = Concat <axis = 0> (batch, two, length, length)  unfolded = Reshape (scaled, square)
        masked = Add (unfolded, mask)  again = Concat <axis = 0> (folded_batch, length, length)
        refolded = Reshape (masked, again)  p = Softmax (refolded) ]] },
    { "and with no mask", "Attention", opset = 23, bmm "p = Softmax (scaled) " },
    { "attention written with Einsum", "Where Attention", opset = 23, attention [[
        qh = Reshape (q, heads)  kh = Reshape (k, heads)  vh = Reshape (v, heads)  qs = Mul (qh, half)
        raw = Einsum <equation = "...qhd,...khd->...hqk"> (qs, kh)  masked = Add (raw, mask)  p = Softmax (masked)
        o = Einsum <equation = "...hqk,...khd->...qhd"> (p, vh)  y = Reshape (o, rows)]] },
    { "a rotary embedding that swaps neighbours", "Squeeze Squeeze RotaryEmbedding", opset = 23, rotary [[
        cu = Unsqueeze (c, last)  ct = Tile (cu, twice)  cos = Reshape (ct, whole)
        su = Unsqueeze (z, last)  st = Expand (su, twice)  sin = Reshape (st, whole)
        even = Slice (x, zero, far, last, two)  odd = Slice (x, one, far, last, two)  negated = Neg (odd)
        a = Unsqueeze (negated, last)  b = Unsqueeze (even, last)  stacked = Concat <axis = -1> (a, b)
        swapped = Reshape (stacked, whole)  left = Mul (x, cos)  right = Mul (swapped, sin)  y = Add (left, right)]] },
    { "and one that multiplies pairs as complex numbers", "Squeeze Squeeze RotaryEmbedding", opset = 23, rotary [[
        p = Reshape (x, pairs)  even = Gather <axis = 4> (p, even_lane)  odd = Gather <axis = 4> (p, odd_lane)
        ec = Mul (even, c)  os = Mul (odd, z)  real = Sub (ec, os)  es = Mul (even, z)  oc = Mul (odd, c)
        imaginary = Add (es, oc)  a = Unsqueeze (real, last)  b = Unsqueeze (imaginary, last)
        stacked = Concat <axis = -1> (a, b)  y = Reshape (stacked, whole)]] },
}

tap.done()
