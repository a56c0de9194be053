---@meta
-- An operator's entry in lua/govsh/ops. That folder lies below the tools that read it, so each function of an entry is
-- handed what it works with: a Builder, the prover's Call, or a Draw.

---@class OperatorEntry Every field is optional.
---@field lower? Lowering The operator in simpler ones. It makes the rule `lower_NAME`.
---@field into? string What `lower` builds, for the rule's line of help: "Exp and Log".
---@field instances? string[] Calls on which the lowering is proved, where the prover would not make them up.
---@field changes? table<integer, OpsetChange> By the first opset that has the change.
---@field meaning? Meaning What it computes, for the prover. Without one, an operator of another domain is lowered.
---@field sample? Sample How to call it so that the call is likely to be valid.
---@field file? string Set on loading.

---Gets the node's attributes, with their defaults, and its inputs, with nil for an absent one. Returns a value for each
---output, or nil and a reason.
---@alias Lowering fun(b: Builder, attrs: table<string, any>, ...: Value): ...

---@class OpsetChange
---@field up? fun(call: OpsetCall, b: Builder) Edits a call of the older form into one of the newer, or declines.
---@field down? fun(call: OpsetCall, b: Builder)

---Plans the attributes and the other inputs, for a first input of this shape and the attributes that are settled.
---@alias Sample fun(draw: Draw, shape: integer[], given: table<string, any>): Plan
