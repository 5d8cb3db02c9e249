//! The calls in a module's functions. A call names its callee by counting back over values, so
//! every record has to be known as one that defines a value or one that does not.

use super::file::Module;
use super::global::{self, Global};
use super::module::{BLOCK_INFO_BLOCK, Preamble};
use super::sections::{CONSTANTS_BLOCK, SET_TYPE};
use super::stream::{Bit, Block, BlockInfo, Entry, damaged};
use crate::format::{Parsed, malformed};

const FUNCTION_BLOCK: u64 = 12;
const TYPE_BLOCK: u64 = 17;

mod type_code {
    pub const COUNT: u64 = 1;
    pub const VOID: u64 = 2;
    pub const STRUCTURE_NAME: u64 = 19;
    pub const FUNCTION: u64 = 21;
}

const CALL: u64 = 34;
/// Arithmetic, casts, comparisons, loads, atomics, addresses, and operations on vectors and aggregates.
const WITH_VALUE: [u64; 20] = [
    2, 3, 5, 6, 7, 8, 16, 19, 20, 23, 26, 27, 28, 29, 41, 43, 46, 56, 58, 59,
];
/// The count of blocks, branches, returns, stores, fences, bundles, and debug information.
const WITHOUT_VALUE: [u64; 19] = [
    1, 10, 11, 12, 15, 31, 33, 35, 36, 44, 45, 55, 60, 61, 62, 63, 64, 65, 66,
];

// A call's second operand has these flags.
const FLAGS: usize = 1;
const IS_TAIL: u64 = 1;
const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;

/// What one function calls.
#[derive(Default)]
pub struct Calls<'a> {
    pub caller: &'a [u8],
    pub callees: Vec<&'a [u8]>,
    pub has_indirect: bool,
    /// The bits that mark calls as tail calls.
    pub tail_marks: Vec<Bit<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Void,
    Function { has_result: bool, parameters: usize },
    Other,
}

#[derive(Default)]
struct Reader<'a> {
    info: BlockInfo,
    types: Vec<Type>,
    /// By their value numbers.
    globals: Vec<Global<'a>>,
    constants: usize,
}

pub fn read<'a>(module: &Module<'a>) -> Parsed<Vec<Calls<'a>>> {
    let Some(strings) = Preamble::read(module)?.strings(module)? else {
        return malformed("bitcode older than LLVM 5");
    };
    let (mut records, mut reader) = (module.block.clone(), Reader::default());
    let mut bodies = Vec::new();
    while let Some(entry) = records.next_entry()? {
        match entry {
            Entry::Record(code) if global::is_declared_by(code, &records.operands) => {
                let global = Global::read(code, &records.operands, Some(strings))?;
                reader.globals.push(global);
            }
            Entry::Block(BLOCK_INFO_BLOCK, block) => reader.info = BlockInfo::read(block)?,
            Entry::Block(TYPE_BLOCK, block) => reader.types = read_types(block)?,
            Entry::Block(CONSTANTS_BLOCK, block) => {
                reader.constants += reader.count_constants(block)?
            }
            Entry::Block(FUNCTION_BLOCK, block) => bodies.push(block),
            _ => {}
        }
    }
    let globals = reader.globals.iter();
    let functions = globals.filter(|global| global.has_body && global.signature.is_some());
    let read = |(function, body)| reader.read_body(function, body);
    functions.zip(bodies).map(read).collect()
}

fn read_types(mut block: Block) -> Parsed<Vec<Type>> {
    let mut types = Vec::new();
    while let Some(code) = block.next_record()? {
        types.push(match (code, &block.operands[..]) {
            (type_code::COUNT | type_code::STRUCTURE_NAME, _) => continue,
            (type_code::VOID, _) => Type::Void,
            (type_code::FUNCTION, [_is_variadic, result, parameters @ ..]) => Type::Function {
                has_result: types.get(*result as usize) != Some(&Type::Void),
                parameters: parameters.len(),
            },
            _ => Type::Other,
        });
    }
    Ok(types)
}

impl<'a> Reader<'a> {
    fn count_constants(&self, block: Block) -> Parsed<usize> {
        let (mut block, mut count) = (self.info.apply(CONSTANTS_BLOCK, block), 0);
        while let Some(code) = block.next_record()? {
            count += usize::from(code != SET_TYPE);
        }
        Ok(count)
    }

    /// Whether a function of this type has a result, and how many parameters.
    fn signature(&self, id: u64) -> Parsed<(bool, usize)> {
        match self.types.get(id as usize) {
            Some(Type::Function {
                has_result,
                parameters,
            }) => Ok((*has_result, *parameters)),
            _ => Err(damaged()),
        }
    }

    fn read_body(&self, function: &Global<'a>, body: Block<'a>) -> Parsed<Calls<'a>> {
        let mut body = self.info.apply(FUNCTION_BLOCK, body);
        let (_, parameters) = self.signature(function.signature.ok_or_else(damaged)?)?;
        let mut next_value = self.globals.len() + self.constants + parameters;
        // Inline assembly is among them.
        let mut own_constants = 0..0;
        let mut calls = Calls {
            caller: function.name,
            ..Calls::default()
        };
        while let Some(entry) = body.next_entry()? {
            match entry {
                Entry::Block(CONSTANTS_BLOCK, block) => {
                    own_constants = next_value..next_value + self.count_constants(block)?;
                    next_value = own_constants.end;
                }
                Entry::Block(..) => {}
                Entry::Record(CALL) => {
                    let flags = body.operand(FLAGS)?;
                    let at = FLAGS + 1 + usize::from(flags & HAS_FAST_MATH_FLAGS != 0);
                    let (signature, distance) = (body.operand(at)?, body.operand(at + 1)?);
                    // A value that comes later is at a distance that wraps around.
                    let callee = next_value.wrapping_sub(distance as usize);
                    match self.globals.get(callee) {
                        Some(global) if global.signature.is_none_or(|own| own == signature) => {
                            calls.callees.push(global.name)
                        }
                        _ => calls.has_indirect |= !own_constants.contains(&callee),
                    }
                    if flags & IS_TAIL != 0 {
                        calls.tail_marks.push(body.lowest_bit_of(FLAGS)?);
                    }
                    next_value += usize::from(self.signature(signature)?.0);
                }
                Entry::Record(code) if WITH_VALUE.contains(&code) => next_value += 1,
                Entry::Record(code) if WITHOUT_VALUE.contains(&code) => {}
                Entry::Record(code) => return malformed(format!("an instruction of kind {code}")),
            }
        }
        Ok(calls)
    }
}
