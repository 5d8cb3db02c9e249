//! LLVM's bitstream container: nested blocks of records.

use crate::format::{Malformed, Parsed};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

pub fn damaged() -> Malformed {
    Malformed("truncated or damaged bitcode".into())
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Char6,
    Blob,
}

pub enum Entry<'a> {
    /// An inner block, which costs nothing unless it is read.
    Block(u64, Block<'a>),
    /// A record of this code. Its operands are in the enclosing [`Block`].
    Record(u64),
}

/// A cursor in one block. Abbreviations from BLOCKINFO are not applied: LLVM declares those only
/// for functions, constants and value names, which linking never reads.
#[derive(Clone)]
pub struct Block<'a> {
    bytes: &'a [u8],
    position: usize,
    id_width: u32,
    abbreviations: Vec<Vec<Operand>>,
    pub operands: Vec<u64>,
    pub blob: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn new(bytes: &'a [u8], id_width: u32) -> Self {
        Self {
            bytes,
            position: 0,
            id_width,
            abbreviations: Vec::new(),
            operands: Vec::new(),
            blob: &[],
        }
    }

    pub fn bits_left(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    pub fn fixed(&mut self, width: u32) -> Parsed<u64> {
        if width > 32 || width as usize > self.bits_left() {
            return Err(damaged());
        }
        let rest = &self.bytes[self.position / 8..];
        let word = match rest.first_chunk::<8>() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest
                .iter()
                .rev()
                .fold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        let value = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        Ok(value)
    }

    pub fn variable(&mut self, width: u32) -> Parsed<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(damaged())
    }

    /// A count of things that each take at least a bit.
    fn count(&mut self, width: u32) -> Parsed<u64> {
        Some(self.variable(width)?)
            .filter(|count| *count <= self.bits_left() as u64)
            .ok_or_else(damaged)
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn take_bytes(&mut self, length: u64) -> Parsed<&'a [u8]> {
        self.align();
        let taken = self
            .bytes
            .get(self.position / 8..)
            .and_then(|rest| rest.get(..length as usize))
            .ok_or_else(damaged)?;
        self.position += taken.len() * 8;
        self.align();
        Ok(taken)
    }

    pub fn next_entry(&mut self) -> Parsed<Option<Entry<'a>>> {
        loop {
            match self.fixed(self.id_width)? {
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => {
                    let (id, id_width) = (self.variable(8)?, self.variable(4)?);
                    self.align();
                    let words = self.fixed(32)?;
                    let inner = Self::new(self.take_bytes(words * 4)?, id_width.min(33) as u32);
                    return Ok(Some(Entry::Block(id, inner)));
                }
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                id => return self.read_record(id).map(|code| Some(Entry::Record(code))),
            }
        }
    }

    /// The code of the next record, passing over inner blocks.
    pub fn next_record(&mut self) -> Parsed<Option<u64>> {
        while let Some(entry) = self.next_entry()? {
            if let Entry::Record(code) = entry {
                return Ok(Some(code));
            }
        }
        Ok(None)
    }

    fn define_abbreviation(&mut self) -> Parsed<()> {
        let mut operands = Vec::new();
        for _ in 0..self.count(5)? {
            let is_literal = self.fixed(1)? == 1;
            operands.push(match if is_literal { 0 } else { self.fixed(3)? } {
                0 if is_literal => Operand::Literal(self.variable(8)?),
                encoding @ (1 | 2) => match (encoding, self.variable(5)?) {
                    (_, 0) => Operand::Literal(0),
                    (1, width @ ..=32) => Operand::Fixed(width as u32),
                    (2, width @ 2..=32) => Operand::Variable(width as u32),
                    _ => return Err(damaged()),
                },
                3 => Operand::Array,
                4 => Operand::Char6,
                5 => Operand::Blob,
                _ => return Err(damaged()),
            });
        }
        self.abbreviations.push(operands);
        Ok(())
    }

    fn scalar(&mut self, operand: Operand) -> Parsed<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => Err(damaged()),
        }
    }

    fn read_array(&mut self, element: Operand) -> Parsed<()> {
        for _ in 0..self.count(6)? {
            let value = self.scalar(element)?;
            self.operands.push(value);
        }
        Ok(())
    }

    fn read_record(&mut self, id: u64) -> Parsed<u64> {
        self.operands.clear();
        self.blob = &[];
        if id == UNABBREVIATED {
            let code = self.variable(6)?;
            return self.read_array(Operand::Variable(6)).map(|()| code);
        }
        let abbreviations = std::mem::take(&mut self.abbreviations);
        let mut layout = abbreviations
            .get(id as usize - 4)
            .ok_or_else(damaged)?
            .iter()
            .copied();
        let code = self.scalar(layout.next().ok_or_else(damaged)?)?;
        while let Some(operand) = layout.next() {
            match operand {
                Operand::Array => self.read_array(layout.next().ok_or_else(damaged)?)?,
                Operand::Blob => {
                    let length = self.variable(6)?;
                    self.blob = self.take_bytes(length)?;
                }
                scalar => {
                    let value = self.scalar(scalar)?;
                    self.operands.push(value);
                }
            }
        }
        self.abbreviations = abbreviations;
        Ok(code)
    }

    pub fn operand(&self, index: usize) -> Parsed<u64> {
        self.operands.get(index).copied().ok_or_else(damaged)
    }
}

/// Text that a record holds one character to an operand.
pub fn text(operands: &[u64]) -> String {
    operands
        .iter()
        .map(|character| char::from(*character as u8))
        .collect()
}
