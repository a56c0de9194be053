-- Holds a node's traits and roles against its kernel. Each line of standard input is a model of one node and the folder
-- of its inputs, with a tab between. Each gets a line of JSON: what the node claimed, what held, and what failed.

local cases = require "claims.case"
local files = require "govsh.tensor.files"
local json = require "dkjson"
local onnx = require "govsh.core.onnx"
local role_checks = require "claims.roles"
local trait_checks = require "claims.traits"

-- What is not said to be random gives the same for any seed.
local function is_determined(case)
    return cases.close(cases.run(case.node, case.inputs, 5)[1], case.y)
end

local function note(report, claim, held)
    table.insert(report.claimed, claim)
    if held ~= nil then table.insert(held and report.tried or report.failed, claim) end
end

local function judge(model, feeds)
    local node, report = model.nodes[1], { claimed = {}, tried = {}, failed = {} }
    local case = { model = model, feeds = feeds, node = node, inputs = {} }
    for port, input in ipairs(node.inputs) do
        case.inputs[port] = input and (input.const or feeds[input] or feeds[input.name])
    end
    local ran, outputs = pcall(cases.run, node, case.inputs)
    if not ran or outputs[1].kind then return report end
    case.outputs = outputs
    case.y = outputs[1]
    for trait in pairs(node.traits) do
        note(report, trait, trait_checks[trait] and trait_checks[trait](case))
    end
    for port, role in ipairs(node.roles) do
        local x = role ~= "data" and case.inputs[port]
        if x then note(report, role, role_checks[role] and role_checks[role](case, port, x)) end
    end
    if not node.traits.random and not is_determined(case) then table.insert(report.failed, "not random") end
    return report
end

for line in io.lines() do
    local path, folder = line:match "^(.-)\t(.*)$"
    local model = onnx.load(path)
    local ok, report = pcall(judge, model, files.read_inputs(folder, model))
    print(json.encode(ok and report or { claimed = {}, tried = {}, failed = { tostring(report) } }))
end
