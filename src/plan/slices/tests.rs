//! Each rule of division, on the smallest module that calls for it.

use super::{Cause, Grain, Slice, divide};
use crate::base::ids::{ModuleId, NodeId};
use crate::format::SymbolKind;
use crate::format::llvm_ir::{Form, Listing};
use crate::load::summary::Summary;
use crate::resolve::{Graph, Retention};
use foldhash::HashSet;

const FINE: Grain = Grain {
    at_least: Some(1000),
    has_debug_information: false,
    divides_functions: false,
    prefers_small_slices: false,
};

struct Division {
    graph: Graph<'static>,
    slices: Vec<Slice>,
}

impl Division {
    /// All kernels are roots, beside `exported`.
    fn new(items: &[String], exported: &[&'static str], grain: Grain) -> Self {
        let text = (items.join("\n") + "\n").leak();
        let summary = Summary::of_listing(&Listing::parse(text.as_bytes()).unwrap());
        let kernels = summary.globals.iter();
        let kernels = kernels.filter(|global| global.kind == SymbolKind::Kernel);
        let mut roots: Vec<&[u8]> = kernels.map(|kernel| kernel.name).collect();
        roots.extend(exported.iter().map(|name| name.as_bytes()));
        let retention = Retention {
            roots: &roots,
            everything: false,
        };
        let graph = Graph::new(
            vec![(ModuleId::new(0), true, summary)],
            |_, _| true,
            retention,
        );
        let slices = divide(&graph, grain, &HashSet::default());
        Self { graph, slices }
    }

    fn fine(items: &[String]) -> Self {
        Self::new(items, &[], FINE)
    }

    /// The roots of each slice, as one word.
    fn roots(&self) -> Vec<String> {
        let name = |root: &NodeId| String::from_utf8_lossy(self.graph.nodes[*root].global.name);
        let word = |slice: &Slice| slice.roots.iter().map(name).collect::<Vec<_>>().join("+");
        let mut words: Vec<String> = self.slices.iter().map(word).collect();
        words.sort();
        words
    }

    fn slice_of(&self, root: &str) -> &Slice {
        let root = self.graph.definition(root.as_bytes()).unwrap();
        let mut slices = self.slices.iter();
        slices.find(|slice| slice.roots.contains(&root)).unwrap()
    }

    /// How the slice of `root` has `name`.
    fn form(&self, root: &str, name: &str) -> Option<Form> {
        let mut members = self.slice_of(root).members.iter();
        let found = members.find(|it| self.graph.nodes[it.node].global.name == name.as_bytes());
        found.map(|member| member.form)
    }

    fn has_cause(&self, root: &str, cause: Cause) -> bool {
        let merges = &self.slice_of(root).merges;
        merges.iter().any(|merge| merge.cause == cause)
    }
}

fn function(name: &str, body: &str) -> String {
    format!("define void @{name}(ptr %0) {{\n  {body}\n  ret void\n}}")
}

fn kernel(name: &str, body: &str) -> String {
    function(name, body).replacen("define", "define ptx_kernel", 1)
}

fn call(name: &str) -> String {
    format!("call void @{name}(ptr %0)")
}

fn instructions(count: usize) -> String {
    vec!["store volatile i32 0, ptr %0, align 4"; count].join("\n  ")
}

/// Two kernels with one body, beside some other items.
fn twins(body: &str, others: &[&str]) -> Vec<String> {
    let mut items: Vec<String> = others.iter().map(|item| item.to_string()).collect();
    items.extend([kernel("a", body), kernel("b", body)]);
    items
}

#[test]
fn each_kernel_has_a_copy_of_what_it_calls_and_nothing_else() {
    let division = Division::fine(&[
        function("both", ""),
        function("dead", ""),
        kernel("a", &call("both")),
        kernel("b", &call("both")),
        kernel("c", ""),
    ]);
    assert_eq!(division.roots(), ["a", "b", "c"]);
    assert_eq!(division.form("a", "both"), Some(Form::Private));
    assert_eq!(division.form("b", "both"), Some(Form::Private));
    assert_eq!(division.form("c", "both"), None);
    assert_eq!(division.form("a", "dead"), None);
}

#[test]
fn a_written_variable_is_defined_once() {
    let division = Division::fine(&twins("store i32 1, ptr @v", &["@v = global i32 0"]));
    assert_eq!(division.roots(), ["a", "b", "v"]);
    assert_eq!(division.form("a", "v"), Some(Form::Declared));
    assert_eq!(division.form("v", "v"), Some(Form::Shared));
}

#[test]
fn a_variable_of_one_kernel_is_private_to_it() {
    let variable = "@v = global i32 0".into();
    let division = Division::fine(&[
        variable,
        kernel("a", "store i32 1, ptr @v"),
        kernel("b", ""),
    ]);
    assert_eq!(division.form("a", "v"), Some(Form::Private));
}

#[test]
fn a_variable_that_the_host_may_write_is_neither_copied_nor_folded() {
    let variable = "@v = externally_initialized constant i32 0";
    let division = Division::fine(&twins("%2 = load i32, ptr @v", &[variable]));
    assert_eq!(division.form("a", "v"), Some(Form::Declared));
}

#[test]
fn a_constant_is_copied_unless_its_address_matters() {
    let constant = ["@v = constant i32 7"];
    let read = Division::fine(&twins("%2 = load i32, ptr @v", &constant));
    assert_eq!(read.form("a", "v"), Some(Form::Private));
    let passed = Division::fine(&twins("store ptr @v, ptr %0", &constant));
    assert_eq!(passed.form("a", "v"), Some(Form::Value));
}

#[test]
fn a_large_array_is_compiled_once() {
    let values = vec!["i32 123456"; 200_000].join(", ");
    let array = format!("@v = unnamed_addr constant [200000 x i32] [{values}]");
    let division = Division::fine(&twins("%2 = load i32, ptr @v", &[&array]));
    assert_eq!(division.roots(), ["a", "b", "v"]);
    assert_eq!(division.form("b", "v"), Some(Form::Declared));
}

#[test]
fn shared_memory_is_each_slices_own() {
    let variable = ["@v = addrspace(3) global i32 undef"];
    let division = Division::fine(&twins("store i32 1, ptr addrspace(3) @v", &variable));
    assert_eq!(division.roots(), ["a", "b"]);
    assert_eq!(division.form("b", "v"), Some(Form::Private));
}

#[test]
fn whoever_takes_an_address_joins_whoever_calls_by_one() {
    let division = Division::fine(&[
        function("target", ""),
        kernel("a", "store ptr @target, ptr %0"),
        kernel("b", "call void %0(ptr %0)"),
        kernel("c", &call("target")),
    ]);
    assert_eq!(division.roots(), ["a+b", "c"]);
    assert!(division.has_cause("a", Cause::AddressTaken));
    assert!(division.has_cause("a", Cause::CallsIndirectly));
}

#[test]
fn an_exported_function_is_visible_in_one_slice() {
    let items = twins(&call("f"), &[&function("f", "")]);
    let division = Division::new(&items, &["f"], FINE);
    assert_eq!(division.form("f", "f"), Some(Form::Exported));
    assert_eq!(division.form("a", "f"), Some(Form::Private));
}

#[test]
fn a_region_handed_to_the_openmp_runtime_is_no_taken_address() {
    let runtime = function("__kmpc_parallel_60", "call void %0(ptr %0)");
    let body = "call void @__kmpc_parallel_60(ptr @region)";
    let division = Division::fine(&twins(body, &[&runtime, &function("region", "")]));
    assert_eq!(division.roots(), ["a", "b"]);
}

#[test]
fn a_kernel_stays_with_the_one_that_launches_it() {
    let division = Division::fine(&[
        kernel("a", "store ptr @b, ptr %0"),
        kernel("b", ""),
        kernel("c", ""),
    ]);
    assert_eq!(division.roots(), ["a+b", "c"]);
    assert!(division.has_cause("a", Cause::Unique));
}

#[test]
fn a_name_in_assembly_has_one_slice() {
    let body = r#"call void asm sideeffect "st.global.u32 [v], 1;", ""()"#;
    let division = Division::fine(&twins(body, &["@v = global i32 0"]));
    assert_eq!(division.roots(), ["a+b"]);
}

#[test]
fn large_callees_are_not_copied_unless_the_user_asks() {
    let items = twins(&call("large"), &[&function("large", &instructions(5_000))]);
    let division = Division::new(&items, &[], Grain::default());
    assert_eq!(division.roots(), ["a+b"]);
    assert!(division.has_cause("a", Cause::Costly));
    assert_eq!(Division::fine(&items).roots(), ["a", "b"]);
}

#[test]
fn small_kernels_share_slices_and_an_edit_disturbs_few() {
    let program = |edited_size: usize| {
        let size = |number| if number == 100 { edited_size } else { 500 };
        let kernels = (0..200).map(|n| kernel(&format!("k{n}"), &instructions(size(n))));
        Division::new(&Vec::from_iter(kernels), &[], Grain::default()).roots()
    };
    let (before, after) = (program(500), program(650));
    assert!((5..50).contains(&before.len()), "{before:?}");
    let changed = after.iter().filter(|roots| !before.contains(roots));
    assert!(changed.count() <= 2, "{before:?} {after:?}");
}

const BY_FUNCTION: Grain = Grain {
    divides_functions: true,
    ..FINE
};

/// A kernel that calls through a table of `f` and `g`, which have these bodies.
fn dispatcher(f: &str, g: &str, others: &[&str]) -> Vec<String> {
    let mut items: Vec<String> = others.iter().map(|item| item.to_string()).collect();
    items.push("@table = constant [2 x ptr] [ptr @f, ptr @g]".into());
    let choice = "%2 = load ptr, ptr @table\n  call void %2(ptr %0)";
    items.extend([function("f", f), function("g", g), kernel("k", choice)]);
    items
}

#[test]
fn a_tables_functions_are_leaves_with_their_own_callees() {
    let items = dispatcher(&call("both"), &call("both"), &[&function("both", "")]);
    assert_eq!(Division::fine(&items).roots(), ["k"]);
    let division = Division::new(&items, &[], BY_FUNCTION);
    assert_eq!(division.roots(), ["f", "g", "k"]);
    assert_eq!(division.form("k", "f"), Some(Form::Declared));
    assert_eq!(division.form("k", "both"), None);
    assert_eq!(division.form("f", "f"), Some(Form::Shared));
    assert_eq!(division.form("f", "both"), Some(Form::Private));
}

#[test]
fn a_function_that_takes_an_address_stays_in_the_trunk() {
    let items = dispatcher("store ptr @g, ptr %0", "", &[]);
    assert_eq!(Division::new(&items, &[], BY_FUNCTION).roots(), ["g", "k"]);
}

#[test]
fn a_familys_shared_memory_is_no_slices_own() {
    let variable = |name: &str| format!("@{name} = internal addrspace(3) global i32 undef");
    let store = |name: &str| format!("store i32 1, ptr addrspace(3) @{name}\n  ");
    let (both, own) = (store("both"), store("both") + &store("own"));
    let items = dispatcher(&own, &both, &[&variable("both"), &variable("own")]);
    let division = Division::new(&items, &[], BY_FUNCTION);
    assert_eq!(division.form("f", "both"), Some(Form::Shared));
    assert_eq!(division.form("g", "both"), Some(Form::Shared));
    assert_eq!(division.form("f", "own"), Some(Form::Private));
}

#[test]
fn a_leaf_is_no_home_to_what_others_need() {
    let items = dispatcher("store i32 1, ptr @v", "", &["@v = global i32 0"]);
    let private = Division::new(&items, &[], BY_FUNCTION);
    assert_eq!(private.form("f", "v"), Some(Form::Private));
    let exported = Division::new(&items, &["v"], BY_FUNCTION);
    assert_eq!(exported.form("f", "v"), Some(Form::Declared));
}

#[test]
fn only_large_functions_with_code_of_their_own_are_worth_a_leaf() {
    let grain = Grain {
        divides_functions: true,
        ..Grain::default()
    };
    let roots = |body: &str| {
        let shared = function("shared", &instructions(4_000));
        Division::new(&dispatcher(body, body, &[&shared]), &[], grain).roots()
    };
    assert_eq!(roots(&instructions(4_000)), ["f", "g", "k"]);
    assert_eq!(roots(&instructions(100)), ["k"]);
    assert_eq!(roots(&call("shared")), ["k"]);
}
