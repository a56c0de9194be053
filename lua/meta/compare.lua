---@meta govsh.core.compare
-- Whether two models give the same results, and where they part. govsh.ports makes the requests.

---@class govsh.Gap How far apart two results are.
---@field kind "none"|"numbers"|"non-finite"|"shape"|"type"
---@field absolute number The largest error.
---@field relative number That over the largest magnitude; infinite where numbers cannot say it.
---@field exact boolean The elements are of a type that does not round.
---@field count integer
---@field differing integer
---@field at integer The flat index, from 0, of the worst element.
---@field expected number That element on the first side.
---@field found number And on the second.

---@class govsh.Witness Inputs on which two models part.
---@field trial integer
---@field style string Such as "tied values".
---@field sizes table<string, integer>
---@field in_region boolean They are fed at the edge of a changed region, not at the model's inputs.
---@field before_feeds {value: Value, datum: Datum}[]
---@field after_feeds {value: Value, datum: Datum}[]
---@field before? Value Where the results differ; absent if a model failed.
---@field after? Value
---@field expected? Datum
---@field found? Datum
---@field gap govsh.Gap
---@field noise govsh.Gap
---@field noisier boolean The second model's own rounding explains it, and is far coarser than the first's.

---@class govsh.Answer
---@field verdict "identical"|"same"|"approximate"|"undecided"|"different"
---@field reason? string
---@field culprit? Node
---@field replaced? Node The node of the first version whose work that took over.
---@field witness? govsh.Witness
---@field doubted boolean It is undecided by a change that is known, and not for want of inputs or of an operator.
---@field hidden boolean It differs inside, though the outputs agreed.
---@field trials integer
---@field unjudged integer Trials in which overflow, an undefined result or noise left some result unjudged.
---@field error number The largest relative error on ordinary inputs.
---@field absolute number
---@field nodes integer
---@field exercised integer
---@field values integer
---@field paired integer
---@field regions integer
---@field proved integer Regions whose two sides are the same computation.

---@class govsh.Match
---@field before Value
---@field after Value
---@field total govsh.Gap
---@field made govsh.Gap What is left when it is computed from the first side's own earlier values.
---@field noise govsh.Gap
---@field faulty boolean `made` is more than rounding.
---@field expected? Datum Of the one that is blamed.
---@field found? Datum

---@class govsh.Inside
---@field matches govsh.Match[] In running order.
---@field blamed? govsh.Match
---@field values integer
---@field failed? Node The first node of the second model that could not run.
---@field failure? string

---@class govsh.core.compare
local core = {}

---Runs both models whole, and looks inside them.
---@param before Model
---@param after Model
---@param request govsh.CheckRequest
---@return govsh.Answer
function core.models(before, after, request) end

---Checks what changed between two versions, and runs them whole only if that does not settle it.
---@param before Model
---@param after Model
---@param request govsh.CheckRequest
---@return govsh.Answer
function core.step(before, after, request) end

---Only runs both models whole, and judges their outputs.
---@param before Model
---@param after Model
---@param request govsh.CheckRequest
---@return govsh.Answer
function core.outputs(before, after, request) end

---Pairs and measures the inner values in the request's trial.
---@param before Model
---@param after Model
---@param request govsh.CheckRequest
---@param how "measure"|"agreeing"|"differing"|table<Value, Datum> Only measure; or also find the fault, knowing this of
---the outputs; or, with one model as both, find it against another runtime's values.
---@return govsh.Inside?
---@return string? problem Why no inputs were found.
function core.inside(before, after, request, how) end

---@alias govsh.TrialFeeds {before: {value: Value, datum: Datum}[], after: {value: Value, datum: Datum}[]}

---@class govsh.Returned What another runtime made of a trial. Results are in the order of the request's outputs.
---@field before? Datum[] Without these, `after` is held to the interpreter's results for the first model.
---@field after? Datum[] Without these and without a failure, the trial is left out.
---@field failure? string

---Makes trials, has `run` compute them all in another runtime, and judges the results by the interpreter's noise.
---@param before Model
---@param after Model
---@param request govsh.CheckRequest
---@param run fun(trials: govsh.TrialFeeds[]): govsh.Returned[]
---@return govsh.Answer
function core.elsewhere(before, after, request, run) end

return core
