-- Labels of dimensions: which ones name a size, and that commands take any.

local gov = require "govsh"
local look = require "surgery"
local tap = require "tap"

local HINTS = { "None", "none", "dynamic", "?", "*", "-1", "7", "n + 1", "2*n", "(n//2)", "batch size", "a-b", "höhe" }

local function open_image(label)
    tap.open(([[g (float[n,"%s","%s"] x) => (float[n,"%s","%s"] y) { y = Transpose<perm=[0,2,1]>(x) }]])
        :format(label, label, label, label))
end

local function labels_of(value)
    local labels = {}
    for axis, size in ipairs(value.declared.shape) do labels[axis] = gov.size.label(size) or size end
    return labels
end

local function reopen(extension)
    gov.save(tap.path("labels" .. extension))
    gov.open(tap.path("labels" .. extension))
end

for _, label in ipairs(HINTS) do
    tap.test(("two axes labelled %s need not be equal, and keep the label"):format(label), function()
        open_image(label)
        local shape = look.model().inputs[1].shape
        tap.ok(not gov.size.equal(shape[2], shape[3]))
        tap.same(look.result { x = { { { 1, 2 } } } }, { 1, 2 })
        look.typed "dim x=[2,_,_]"
        gov.infer()
        for _, extension in ipairs { ".onnx", ".onnxtxt" } do
            reopen(extension)
            tap.same(labels_of(look.model().inputs[1]), { 2, label, label })
        end
    end)

    tap.test(("commands take the label %s"):format(label), function()
        open_image(label)
        tap.equal(gov.top(nil, { [label] = 5 }).sizes[label], 5)
        gov.input(nil, nil, { [label] = 3, n = 1 })
        tap.same(gov.eval()[1].shape, { 1, 3, 3 })
        tap.raises(function() gov.rename(label, "side") end, "need not be equal")
        gov.dim { [label] = 4 }
        tap.equal(look.ports "inputs" .. " " .. look.ports "outputs", "x:float[n,4,4] y:float[n,4,4]")
    end)
end

tap.test("a name that is an identifier is one size", function()
    for _, name in ipairs { "side", "unk__12" } do
        open_image(name)
        local shape = look.model().inputs[1].shape
        tap.ok(gov.size.equal(shape[2], shape[3]))
    end
end)

tap.test("one word on the batch and on the sides is no name", function()
    tap.open "g (float[N,1,N,N] x) => (float[?,?,?,?] y) { y = Neg(x) }"
    tap.same(look.result { x = { { { { 1, 2 } } } } }, { -1, -2 })
end)

local DECODER = [[g (float[past] cache, float[new] x, float["past + 1"] mask) => (float["past + 1"] all, float[?] y) {
    all = Concat<axis=0>(cache, x)  y = Neg(mask) }]]

tap.test("pinning a name leaves a label that mentions it", function()
    tap.open(DECODER)
    look.typed "dim past=5"
    tap.same(labels_of(look.model().inputs[3]), { "past + 1" })
    look.typed "dim new=4 'past + 1'=9"
    tap.equal(look.ports "outputs", "all:float[9] y:float[9]")
end)

tap.test("a label on one axis can become a name", function()
    tap.open(DECODER)
    look.typed "rename 'past + 1' total"
    tap.equal(look.ports "inputs", "cache:float[past] x:float[new] mask:float[total]")
end)

tap.test("a relation that the user states holds after a save, and binds inputs", function()
    for _, stated in ipairs { "new + past", "past + 1" } do
        tap.open(DECODER)
        gov.dim { mask = { stated } }
        reopen ".onnx"
        tap.ok(gov.size.equal(look.model():value("y").shape[1], stated))
        tap.raises(function() look.result { cache = { 1 }, x = { 1 }, mask = { 1, 1, 1 } } end, stated .. " is 2")
    end
end)

tap.test("infer writes a label only where it stands for one size", function()
    tap.open [[g (float[past] cache, float[1] x, float["past + 1"] mask, float[None,None] m) => (float[?] y) {
        all = Concat<axis=0>(cache, x)  kept = Neg(mask)  t = Transpose(m)  y = Concat<axis=0>(all, kept) }]]
    gov.infer()
    reopen ".onnx"
    for name, labels in pairs { all = { "?" }, kept = { "past + 1" }, t = { "?", "?" } } do
        tap.same(labels_of(look.model():value(name)), labels, name)
    end
end)

tap.test("join keeps names apart unless a link equates them", function()
    tap.open "g (float[batch,length] x) => (float[batch,length] y) <float[batch,unk__0] t> { t = Neg(x)  y = Neg(t) }"
    gov.join(tap.model_file [[g (float[b,width] u, float[b,length] guide) => (float[b,length] z, float[unk__0,?] w) {
        z = Neg(guide)  w = Neg(u) }]], { from = "y", to = "u" })
    tap.equal(look.ports "inputs", "x:float[batch,length] guide:float[batch,length_2]")
    tap.contains(look.ports "outputs", "z:float[batch,length_2] w:float[unk__0_2,?]")
end)

tap.done()
