//! The rules of pruning, grouping and writing, each on the smallest module that shows it.

use super::{Splitting, is_source_name};
use crate::format::ptx::Graph;

const HEADER: &str = ".version 8.0 .target sm_90\n";
/// Stands for the functions that nothing outside the module calls.
const UNNEEDED: &str = "unneeded";

/// The texts of as many shards as the rules allow.
fn shards_of_parts(parts: &[&str]) -> Vec<String> {
    let parts: Vec<String> = parts.iter().map(|part| format!("{HEADER}{part}")).collect();
    let parts: Vec<&[u8]> = parts.iter().map(|part| part.as_bytes()).collect();
    let graph = Graph::parse(&parts).unwrap();
    let splitting = Splitting {
        is_needed: &|name| name != UNNEEDED.as_bytes(),
        is_superseded: &|_| false,
        keeps_name: &is_source_name,
        may_split: true,
        limits_registers: false,
        shards_wanted: 1,
        at_least: usize::MAX,
    };
    let shards = splitting.shards(&graph);
    let text = |shard| String::from_utf8(shards.text(shard, "7")[HEADER.len()..].to_vec()).unwrap();
    shards.list.iter().map(text).collect()
}

fn shards(module: &str) -> Vec<String> {
    shards_of_parts(&[module])
}

/// A module with two kernels, which have these directives and both run `body`.
fn two_kernels(prelude: &str, [one, other]: [&str; 2], body: &str) -> Vec<String> {
    shards(&format!(
        "{prelude} .visible .entry a() {one} {{ {body} }} .visible .entry b() {other} {{ {body} }}"
    ))
}

fn count_with(shards: &[String], text: &str) -> usize {
    shards.iter().filter(|shard| shard.contains(text)).count()
}

#[test]
fn what_is_not_understood_stays_whole_and_unchanged() {
    for oddity in [
        "#line 3 \"x\"\n",
        ".func f() {\n#if 0\nret;\n#endif\n}",
        ".func f() { .extern .func g(); }",
        ".func f() { .unheard_of 1; }",
        ".func f() .unheard_of { }",
        ".func f() {} .func g() { t: .calltargets f; call r, (), t; }",
        ".func f() {} .global .u64 t[1] = {f}; .func g() { call r, (), t; }",
        ".func f() {} .func g() { .global .u64 t[1] = {f}; }",
        ".func f() {} .func f() {}",
        ".func .attribute(.unified(1, 2)) f() {}",
        ".extern .func f()",
        ".global .u32 v<4>;",
        ".global .u32 v, w;",
        ".global .texref t;",
        ".pragma \"unheard_of\";",
        ".section .debug_info { .b8 0 }",
        "@@DWARF .byte 0\n",
    ] {
        let module = format!(
            "{oddity} .visible .func {UNNEEDED}() {{}} /* a */ .entry a() {{}} .entry b() {{}}"
        );
        assert_eq!(shards(&module), [module]);
    }
}

#[test]
fn unneeded_function_is_dropped() {
    let shards = shards(&format!(".visible .func {UNNEEDED}() {{}} .entry a() {{}}"));
    assert_eq!(shards, [".entry a() {}\n"]);
}

#[test]
fn small_local_callee_is_copied_and_never_promoted() {
    let shards = two_kernels(".func f() {}", ["", ""], "call f;");
    assert_eq!(
        (shards.len(), count_with(&shards, "\n.func f() {}")),
        (2, 2)
    );
}

#[test]
fn visible_callee_stays_with_its_callers() {
    assert_eq!(
        two_kernels(".visible .func f() {}", ["", ""], "call f;").len(),
        1
    );
}

#[test]
fn callee_is_copied_only_among_equal_limits() {
    let count = |bounds| two_kernels(".func g() {} .func f() { call g; }", bounds, "call f;").len();
    assert_eq!(count([".maxntid 1024", ".maxntid 32, 32"]), 2);
    assert_eq!(count([".maxntid 128", ""]), 2);
    assert_eq!(count([".maxntid 1024", ".maxntid 512"]), 1);
    assert_eq!(count([".maxnreg 32", ""]), 1);
}

#[test]
fn limit_holds_a_callee_that_calls_unknown_code() {
    let prelude = ".extern .func x(); .func f() { call x; }";
    let count = |bounds| two_kernels(prelude, bounds, "call f;").len();
    assert_eq!(count(["", ""]), 3);
    assert_eq!(count([".maxnreg 32", ""]), 1);
}

#[test]
fn local_variable_is_renamed_unless_it_keeps_its_name() {
    let renamed = two_kernels(".global .u32 $v;", ["", ""], "st.u32 [$v], 1;");
    assert_eq!(count_with(&renamed, "[$v$ol$7]"), 2);
    assert_eq!(
        two_kernels(".global .u32 v;", ["", ""], "st.u32 [v], 1;").len(),
        1
    );
}

#[test]
fn hidden_name_is_not_renamed() {
    let body = "{ .reg .b64 $v<2>; mov.b64 $v1, 0; } ld.shared::cta.b64 r, [$v1];";
    let shards = two_kernels(".global .u32 $v1;", ["", ""], body);
    assert_eq!(count_with(&shards, &body.replace("[$v1]", "[$v1$ol$7]")), 2);
}

#[test]
fn alias_stays_with_its_target_and_their_users() {
    let prelude = ".extern .func x(); .func f() { call x; } .func g(); .alias g, f;
        .global .u64 t = g;";
    assert_eq!(two_kernels(prelude, ["", ""], "mov.b64 r, f;").len(), 1);
    assert_eq!(two_kernels(prelude, ["", ""], "mov.b64 r, g;").len(), 1);
}

#[test]
fn labels_are_renumbered_unless_a_range_names_them() {
    let shards = shards(
        ".entry a() { bra $L__BB4_1; $L__BB4_1: }
         .entry b() { t: .branchtargets $L__BB5_<1>; $L__BB5_0: }",
    );
    assert_eq!(count_with(&shards, "bra $L__BB$0; $L__BB$0:"), 1);
    assert_eq!(count_with(&shards, "$L__BB5_<1>; $L__BB5_0:"), 1);
}

#[test]
fn first_part_defines_the_variables() {
    let shards = shards_of_parts(&[
        ".global .u32 v = 1; .visible .global .u32 w = 2;",
        ".global .u32 v; .extern .global .u32 w; .entry a() { ld.u32 r, [v]; ld.u32 r, [w]; }",
    ]);
    assert_eq!(
        (count_with(&shards, "v = 1;"), count_with(&shards, "w = 2;")),
        (1, 1)
    );
    assert_eq!(count_with(&shards, ".u32 v;"), 0);
}

#[test]
fn parts_that_are_not_understood_merge_into_one_text() {
    let shards = shards_of_parts(&[
        ".global .u32 v, w; .extern .func f(); .entry a() { call f; }",
        ".global .u32 v, w; .extern .func x(); .weak .func f() { call x; }",
    ]);
    let whole = ".global .u32 v, w; .weak .func f(); .entry a() { call f; }\n\
        .extern .func x();\n.weak .func f() { call x; }\n";
    assert_eq!(shards, [whole]);
}
