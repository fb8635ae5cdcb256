//! JPEG's Huffman codes, in the forms that pass over a block of coefficients fastest.
//!
//! A block is a DC symbol and then AC symbols. The low four bits of a symbol are its *size*: the number of bits of value
//! that follow its code. The high four bits of an AC symbol count the zero coefficients before that value.

use super::bits::{BitReader, BitWriter};

const MAX_CODE_LEN: u32 = 16;
const COEFFICIENTS: u32 = 64;
const END_OF_BLOCK: u8 = 0x00;
const SIXTEEN_ZEROS: u8 = 0xf0;

/// The DC coefficients of 8-bit samples differ by numbers of at most this size.
const MAX_DC_SIZE: u8 = 11;

/// Their AC coefficients have at most this size. So two jumps leave more than a code in a reader's window.
const MAX_AC_SIZE: u32 = 10;

/// Codes of up to this length are found by one look-up.
const SHORT_CODE_LEN: u32 = 9;

/// A [`Jump`] is looked up by this many bits. Two such tables still leave room in the L1 cache.
const JUMP_BITS: u32 = 12;

/// A table as a file defines it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Definition<'a> {
    /// How many codes there are of each length from 1.
    pub(super) counts: &'a [u8; MAX_CODE_LEN as usize],
    /// The symbols, in the order of their codes. There are as many as `counts` add up to.
    pub(super) symbols: &'a [u8],
}

#[derive(Clone, Copy)]
struct Code {
    /// The code in the high bits, followed by zeros.
    start: u16,
    /// It is 0 where there is no code.
    len: u8,
    symbol: u8,
}

impl Code {
    const NONE: Self = Self { start: 0, len: 0, symbol: 0 };

    fn size(self) -> u32 {
        u32::from(self.symbol & 15)
    }

    /// The indices that start with this code, in a table that is indexed by `width` bits.
    fn indices(self, width: u32) -> std::ops::Range<usize> {
        let first = usize::from(self.start) >> (MAX_CODE_LEN - width);
        first..first + (1 << (width - u32::from(self.len)))
    }
}

impl Definition<'_> {
    /// The codes in ascending order, unless there are more than their lengths allow. No code may be all ones.
    fn codes(self) -> Option<Vec<Code>> {
        let lens = (1..).zip(self.counts).flat_map(|(len, &count)| std::iter::repeat_n(len, count.into()));
        let mut codes = Vec::with_capacity(self.symbols.len());
        let mut start: u16 = 0;
        for (len, &symbol) in lens.zip(self.symbols) {
            codes.push(Code { start, len, symbol });
            start = start.checked_add(1 << (MAX_CODE_LEN - u32::from(len)))?;
        }
        Some(codes)
    }
}

/// Finds one code at a time.
struct CodeTable {
    codes: Vec<Code>,
    short_codes: [Code; 1 << SHORT_CODE_LEN],
}

impl CodeTable {
    fn new(definition: Definition) -> Option<Self> {
        let codes = definition.codes()?;
        let mut short_codes = [Code::NONE; 1 << SHORT_CODE_LEN];
        for &code in codes.iter().take_while(|code| u32::from(code.len) <= SHORT_CODE_LEN) {
            short_codes[code.indices(SHORT_CODE_LEN)].fill(code);
        }
        Some(Self { codes, short_codes })
    }

    /// The code that comes next in `reader`, if any does.
    #[inline(always)]
    fn peek(&self, reader: &BitReader) -> Option<Code> {
        let code = self.short_codes[reader.peek(SHORT_CODE_LEN) as usize];
        if code.len > 0 { Some(code) } else { self.search(reader.peek(MAX_CODE_LEN) as u16) }
    }

    #[cold]
    fn search(&self, bits: u16) -> Option<Code> {
        let code = *self.codes[..self.codes.partition_point(|code| code.start <= bits)].last()?;
        code.indices(MAX_CODE_LEN).contains(&bits.into()).then_some(code)
    }
}

/// Reads and writes the difference between a block's DC coefficient and that of the block before.
pub(super) struct DcTable {
    read: CodeTable,
    /// A code for every size. They are the file's own, and after those the longest codes for any sizes that it lacks.
    written: Vec<Code>,
}

impl DcTable {
    pub(super) fn new(definition: Definition) -> Option<Self> {
        if definition.symbols.iter().any(|&size| size > MAX_DC_SIZE) {
            return None;
        }
        let mut counts = *definition.counts;
        let mut symbols = definition.symbols.to_vec();
        for size in (0..=MAX_DC_SIZE).filter(|size| !definition.symbols.contains(size)) {
            let [.., longest_count] = &mut counts;
            *longest_count = longest_count.checked_add(1)?;
            symbols.push(size);
        }
        let written = Definition { counts: &counts, symbols: &symbols }.codes()?;
        Some(Self { read: CodeTable::new(definition)?, written })
    }

    /// The definition of the codes that [`Self::write`] uses, as a file holds it, unless the file's own will do.
    pub(super) fn wider_definition(&self) -> Option<Vec<u8>> {
        if self.written.len() == self.read.codes.len() {
            return None;
        }
        let mut definition = vec![0; MAX_CODE_LEN as usize];
        for code in &self.written {
            definition[usize::from(code.len) - 1] += 1;
            definition.push(code.symbol);
        }
        Some(definition)
    }

    #[inline(always)]
    pub(super) fn read(&self, reader: &mut BitReader) -> Option<i32> {
        let code = self.read.peek(reader)?;
        reader.refill();
        reader.skip(code.len.into());
        let bits = reader.peek(code.size()) as i32;
        reader.skip(code.size());
        // A value whose first bit is 0 is negative.
        let greatest = (1 << code.size()) - 1;
        Some(if bits > greatest >> 1 { bits } else { bits - greatest })
    }

    /// Fails if the difference is greater than a sound image can have.
    pub(super) fn write(&self, difference: i32, writer: &mut BitWriter) -> Option<()> {
        let size = i32::BITS - difference.unsigned_abs().leading_zeros();
        let code = self.written.iter().find(|code| code.size() == size)?;
        writer.write(u32::from(code.start) >> (MAX_CODE_LEN - u32::from(code.len)), code.len.into());
        let bits = if difference < 0 { difference + (1 << size) - 1 } else { difference };
        writer.write(bits as u32, size);
        Some(())
    }
}

/// What some AC symbols in a row add up to: their bits in the low six bits, and above those their coefficients.
#[derive(Clone, Copy, PartialEq)]
struct Jump(u16);

impl Jump {
    const NONE: Self = Self(0);

    /// What the symbol that ends a block counts as. The other symbols of a jump never add up to this many coefficients.
    const END: u32 = 256;

    fn new(bits: u32, coefficients: u32) -> Self {
        Self((coefficients << 6 | bits) as u16)
    }

    /// The jump over one symbol, unless the standard gives that no meaning.
    #[inline(always)]
    fn over(code: Code) -> Option<Self> {
        let coefficients = match code.symbol {
            END_OF_BLOCK => Self::END,
            SIXTEEN_ZEROS => 16,
            symbol if (1..=MAX_AC_SIZE).contains(&code.size()) => u32::from(symbol >> 4) + 1,
            _ => return None,
        };
        Some(Self::new(u32::from(code.len) + code.size(), coefficients))
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        u32::from(self.0) & 63
    }

    #[inline(always)]
    fn coefficients(self) -> u32 {
        u32::from(self.0) >> 6
    }
}

/// Passes over the AC coefficients of a block, several at a time, without working out their values.
pub(super) struct AcTable {
    single: CodeTable,
    /// The jump over all the symbols whose codes lie within the index.
    jumps: Box<[Jump; 1 << JUMP_BITS]>,
}

impl AcTable {
    pub(super) fn new(definition: Definition) -> Option<Self> {
        let single = CodeTable::new(definition)?;
        // The table for each width of index starts at 2 to the power of that width, and is made from the narrower ones.
        let mut tables = vec![Jump::NONE; 2 << JUMP_BITS];
        for width in 1..=JUMP_BITS {
            let (narrower, table) = tables.split_at_mut(1 << width);
            for &code in single.codes.iter().take_while(|code| u32::from(code.len) <= width) {
                let Some(first) = Jump::over(code) else { continue };
                let entries = &mut table[code.indices(width)];
                if code.symbol == END_OF_BLOCK || first.bits() >= width {
                    entries.fill(first);
                    continue;
                }
                let rest_len = 1 << (width - first.bits());
                for entries_of_value in entries.chunks_exact_mut(rest_len) {
                    for (entry, rest) in entries_of_value.iter_mut().zip(&narrower[rest_len..]) {
                        *entry = Jump(first.0 + rest.0);
                    }
                }
            }
        }
        // Where no symbol is known, a jump that fits in no block sends `skip` to the table of single codes.
        let too_far = Jump::new(0, COEFFICIENTS);
        let widest = tables[1 << JUMP_BITS..].iter().map(|&jump| if jump == Jump::NONE { too_far } else { jump });
        Some(Self { single, jumps: widest.collect::<Box<[Jump]>>().try_into().ok()? })
    }

    /// Fails if the bits are no code, or give the block more coefficients than it has.
    #[inline(always)]
    pub(super) fn skip(&self, reader: &mut BitReader) -> Option<()> {
        let mut passed = 1;
        loop {
            // The bits that are left are enough for this look-up, so it need not wait for the refill.
            let mut jump = self.jumps[reader.peek(JUMP_BITS) as usize];
            reader.refill();
            if passed + jump.coefficients() < COEFFICIENTS {
                reader.skip(jump.bits());
                passed += jump.coefficients();
                jump = self.jumps[reader.peek(JUMP_BITS) as usize];
            }
            let next = passed + jump.coefficients();
            if next < COEFFICIENTS {
                reader.skip(jump.bits());
                passed = next;
                continue;
            }
            if next == COEFFICIENTS || (Jump::END..Jump::END + COEFFICIENTS).contains(&next) {
                reader.skip(jump.bits());
                return Some(());
            }
            // A full block has no symbol for its end, so the jump may have run on into the next block.
            let step = Jump::over(self.single.peek(reader)?)?;
            reader.refill();
            reader.skip(step.bits());
            passed += step.coefficients();
            if passed >= COEFFICIENTS {
                return (passed == COEFFICIENTS || passed >= Jump::END).then_some(());
            }
        }
    }
}
