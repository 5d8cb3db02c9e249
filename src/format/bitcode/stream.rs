//! LLVM's bitstream container: nested blocks of records.

use crate::format::{Malformed, Parsed, offset_in};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

// How an abbreviation's operand is encoded.
const FIXED: u64 = 1;
const VARIABLE: u64 = 2;
const ARRAY: u64 = 3;
const CHAR6: u64 = 4;
const BLOB: u64 = 5;

// The widths of the stream's own fields, in bits.
const WORD: u32 = 32;
const BLOCK_ID_WIDTH: u32 = 8;
const ID_WIDTH_WIDTH: u32 = 4;
const OPERAND_COUNT_WIDTH: u32 = 5;
const LITERAL_WIDTH: u32 = 8;
const ENCODING_WIDTH: u32 = 3;
const ENCODING_DATA_WIDTH: u32 = 5;
const DEFAULT_WIDTH: u32 = 6;
const CHAR6_WIDTH: u32 = 6;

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

/// The abbreviations that a module declares for all blocks of a kind. LLVM declares them only for
/// functions, constants and value names.
#[derive(Default)]
pub struct BlockInfo(Vec<(u64, Vec<Operand>)>);

impl BlockInfo {
    pub fn read(mut block: Block) -> Parsed<Self> {
        const SET_BLOCK_ID: u64 = 1;
        let (mut info, mut subject) = (Self::default(), None);
        loop {
            match block.fixed(block.id_width)? {
                END_BLOCK => return Ok(info),
                DEFINE_ABBREVIATION => {
                    let subject = subject.ok_or_else(damaged)?;
                    info.0.push((subject, block.read_abbreviation()?));
                }
                UNABBREVIATED => {
                    if block.read_record(UNABBREVIATED)? == SET_BLOCK_ID {
                        subject = Some(block.operand(0)?);
                    }
                }
                _ => return Err(damaged()),
            }
        }
    }

    /// Prepares an unread block of kind `id`.
    pub fn apply<'a>(&self, id: u64, mut block: Block<'a>) -> Block<'a> {
        for (subject, abbreviation) in &self.0 {
            if *subject == id {
                block.abbreviations.push(abbreviation.clone());
            }
        }
        block
    }
}

/// One bit of a file.
pub struct Bit<'a> {
    byte: &'a u8,
    shift: usize,
}

impl Bit<'_> {
    /// Clears it in a `copy` of the `file` that it is in.
    pub fn clear(&self, file: &[u8], copy: &mut [u8]) {
        copy[offset_in(file, self.byte)] &= !(1 << self.shift);
    }
}

/// A cursor in one block.
#[derive(Clone)]
pub struct Block<'a> {
    bytes: &'a [u8],
    position: usize,
    id_width: u32,
    abbreviations: Vec<Vec<Operand>>,
    /// Where the last record's operands start, unless it was abbreviated.
    operands_start: Option<usize>,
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
            operands_start: None,
            operands: Vec::new(),
            blob: &[],
        }
    }

    /// What is unread, from the byte that the cursor is in.
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position / 8..).unwrap_or_default()
    }

    fn bits_left(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    pub fn fixed(&mut self, width: u32) -> Parsed<u64> {
        if width > WORD || width as usize > self.bits_left() {
            return Err(damaged());
        }
        let rest = self.rest();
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
        let count = self.variable(width)?;
        if count > self.bits_left() as u64 {
            return Err(damaged());
        }
        Ok(count)
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(WORD as usize);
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
                    let id = self.variable(BLOCK_ID_WIDTH)?;
                    let id_width = self.variable(ID_WIDTH_WIDTH)?;
                    let id_width = u32::try_from(id_width).map_err(|_| damaged())?;
                    self.align();
                    let size = self.fixed(WORD)? * u64::from(WORD / 8);
                    let inner = Self::new(self.take_bytes(size)?, id_width);
                    return Ok(Some(Entry::Block(id, inner)));
                }
                DEFINE_ABBREVIATION => {
                    let abbreviation = self.read_abbreviation()?;
                    self.abbreviations.push(abbreviation);
                }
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

    fn read_abbreviation(&mut self) -> Parsed<Vec<Operand>> {
        let count = self.count(OPERAND_COUNT_WIDTH)?;
        (0..count).map(|_| self.read_operand_encoding()).collect()
    }

    fn read_operand_encoding(&mut self) -> Parsed<Operand> {
        let is_literal = self.fixed(1)? == 1;
        if is_literal {
            return Ok(Operand::Literal(self.variable(LITERAL_WIDTH)?));
        }
        Ok(match self.fixed(ENCODING_WIDTH)? {
            encoding @ (FIXED | VARIABLE) => {
                let width = u32::try_from(self.variable(ENCODING_DATA_WIDTH)?);
                match (encoding, width) {
                    (_, Ok(0)) => Operand::Literal(0),
                    (FIXED, Ok(width @ ..=WORD)) => Operand::Fixed(width),
                    (VARIABLE, Ok(width @ 2..=WORD)) => Operand::Variable(width),
                    _ => return Err(damaged()),
                }
            }
            ARRAY => Operand::Array,
            CHAR6 => Operand::Char6,
            BLOB => Operand::Blob,
            _ => return Err(damaged()),
        })
    }

    fn scalar(&mut self, operand: Operand) -> Parsed<u64> {
        const ALPHABET: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Ok(ALPHABET[self.fixed(CHAR6_WIDTH)? as usize].into()),
            Operand::Array | Operand::Blob => Err(damaged()),
        }
    }

    fn read_array(&mut self, element: Operand) -> Parsed<()> {
        for _ in 0..self.count(DEFAULT_WIDTH)? {
            let value = self.scalar(element)?;
            self.operands.push(value);
        }
        Ok(())
    }

    fn read_record(&mut self, id: u64) -> Parsed<u64> {
        self.operands.clear();
        self.blob = &[];
        self.operands_start = None;
        if id == UNABBREVIATED {
            let code = self.variable(DEFAULT_WIDTH)?;
            self.operands_start = Some(self.position);
            return self
                .read_array(Operand::Variable(DEFAULT_WIDTH))
                .map(|()| code);
        }
        let abbreviations = std::mem::take(&mut self.abbreviations);
        let mut layout = abbreviations
            .get((id - FIRST_ABBREVIATION) as usize)
            .ok_or_else(damaged)?
            .iter()
            .copied();
        let code = self.scalar(layout.next().ok_or_else(damaged)?)?;
        while let Some(operand) = layout.next() {
            match operand {
                Operand::Array => self.read_array(layout.next().ok_or_else(damaged)?)?,
                Operand::Blob => {
                    let length = self.variable(DEFAULT_WIDTH)?;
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

    /// The lowest bit of one of the last record's operands.
    pub fn lowest_bit_of(&self, index: usize) -> Parsed<Bit<'a>> {
        let mut cursor = Self::new(self.bytes, self.id_width);
        cursor.position = self.operands_start.ok_or_else(damaged)?;
        // Their count comes first.
        for _ in 0..=index {
            cursor.variable(DEFAULT_WIDTH)?;
        }
        Ok(Bit {
            byte: cursor.rest().first().ok_or_else(damaged)?,
            shift: cursor.position % 8,
        })
    }

    pub fn operand(&self, index: usize) -> Parsed<u64> {
        self.operands.get(index).copied().ok_or_else(damaged)
    }
}

/// Bytes that a record holds one to an operand.
pub fn bytes(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|byte| *byte as u8).collect()
}

/// Text that a record holds one character to an operand.
pub fn text(operands: &[u64]) -> String {
    operands
        .iter()
        .map(|character| char::from(*character as u8))
        .collect()
}
