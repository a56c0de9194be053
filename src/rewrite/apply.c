#include "rewrite/apply.h"

#include "ir/changes.h"
#include "rewrite/template.h"

static bool has_key(const Property *properties, size_t count, Name key) {
    for (size_t i = 0; i < count; i++)
        if (properties[i].key == key) return true;
    return false;
}

static void collect_inherited(Application *application, const Node *node) {
    for (size_t i = 0; i < node->attr_count; i++) {
        const Attr *attr = &node->attrs[i];
        if (!attr_is_annotation(attr) || attr_holds_graphs(attr) ||
            attrs_find(application->annotations.items, application->annotations.count, attr->name))
            continue;
        attrs_retain(attr, 1);
        vec_push(&application->annotations, *attr);
    }
    for (size_t i = 0; node->notes && i < node->notes->property_count; i++)
        if (!has_key(application->metadata.items, application->metadata.count, node->notes->properties[i].key))
            vec_push(&application->metadata, node->notes->properties[i]);
}

static void forget(Application *application) {
    attrs_release(application->annotations.items, application->annotations.count);
    application->annotations.count = application->metadata.count = 0;
    model_release(application->savepoint);
    application->savepoint = NULL;
}

void application_begin(Application *application, Worklist *list, Name rule) {
    const Ids *nodes = &list->matcher.nodes;
    forget(application);
    application->earlier_origin = application->draft->origin;
    worklist_before_edit(list);
    /* Where they disagree, the last node has the say. */
    for (size_t i = nodes->count; i-- > 0;)
        collect_inherited(application, model_node(application->draft, nodes->items[i]));
    edit_because(application->draft, rule, nodes->items, nodes->count);
    application->mark = edit_mark(application->draft);
}

static void pass_on_metadata(Application *application, NodeId id) {
    Node spec = *model_node(application->draft, id);
    Notes notes = spec.notes ? *spec.notes : (Notes){0};
    VEC(Property) all = {0};
    for (size_t i = 0; i < notes.property_count; i++) vec_push(&all, notes.properties[i]);
    EACH_IN (property, application->metadata)
        if (!has_key(notes.properties, notes.property_count, property->key)) vec_push(&all, *property);
    if (all.count > notes.property_count) {
        spec.notes = notes_intern((Notes){notes.doc, all.items, all.count, notes.rest});
        edit_change_node(application->draft, id, &spec);
    }
    vec_free(&all);
}

static void pass_on_inherited(Application *application, GraphId graph) {
    Model *draft = application->draft;
    for (NodeId id = application->mark.last_node + 1; id <= draft->lineage->last_node; id++) {
        if (!model_node(draft, id) || model_node(draft, id)->graph != graph) continue;
        EACH_IN (attr, application->annotations)
            if (!node_attr(model_node(draft, id), attr->name)) edit_set_attr(draft, id, *attr);
        if (application->metadata.count) pass_on_metadata(application, id);
    }
}

static bool has_changed(const Application *application) {
    if (!application->savepoint) return false; /* nothing uses what it has added */
    Changes changes = model_changes(application->savepoint, application->draft);
    bool changed = !changes_are_empty(&changes);
    changes_free(&changes);
    return changed;
}

static bool replace_results(Application *application, const Ids *results, const ValueId *replacements) {
    bool differs = false;
    for (size_t i = 0; i < results->count; i++)
        differs |= results->items[i] && replacements[i] && replacements[i] != results->items[i];
    return differs &&
           edit_replace_all(application->draft, results->items, replacements, results->count, application->mark);
}

Name application_commit(Application *application, Worklist *list, const ValueId *replacements) {
    const Matcher *matcher = &list->matcher;
    Model *draft = application->draft;
    if (matcher->caveats.count && !application->savepoint) application->savepoint = model_fork(draft);
    bool changed =
        replacements ? replace_results(application, &matcher->results, replacements) : has_changed(application);
    Name refusal = changed ? NULL : NAME("the rule would change nothing");
    EACH_IN (caveat, matcher->caveats)
        if (!model_node(draft, caveat->node)) refusal = caveat->reason;
    if (refusal) return application_undo(application), refusal;
    if (application->annotations.count || application->metadata.count) pass_on_inherited(application, list->graph);
    worklist_after_edit(list, application->mark);
    forget(application);
    return NULL;
}

TemplateOutcome application_of_template(Application *application, Worklist *list, Name rule) {
    application_begin(application, list, rule);
    if (template_build(application->draft, &list->matcher, &application->results))
        return application_commit(application, list, application->results.items) ? TEMPLATE_NO_CHANGE
                                                                                 : TEMPLATE_APPLIED;
    application_undo(application);
    return TEMPLATE_UNFIT;
}

void application_undo(Application *application) {
    Model *draft = application->draft;
    if (application->savepoint) model_restore(draft, application->savepoint);
    for (NodeId id = draft->lineage->last_node; id > application->mark.last_node; id--)
        if (model_node(draft, id)) edit_remove_node(draft, id);
    for (ValueId id = draft->lineage->last_value; id > application->mark.last_value; id--)
        if (model_value(draft, id)) edit_remove_value(draft, id);
    draft->origin = application->earlier_origin;
    forget(application);
}

void application_free(Application *application) {
    forget(application);
    vec_free(&application->results);
    vec_free(&application->annotations);
    vec_free(&application->metadata);
}
