//! The types that an array's elements can have. [`DType`] names one at run time, and [`Element`] is the Rust type
//! behind it. The macros here are the one place that maps a `DType` to its Rust type, so that kernels can be generic.

use core::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

/// The type of an array's elements. The names are those of NumPy and Zarr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DType {
    Bool,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Float16,
    Float32,
    Float64,
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`. The body is compiled once for each dtype. A bool is a
/// `u8` that holds 0 or 1.
///
/// For example, `with_element!(dtype, T => size_of::<T>())` is the size of an element.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body, Bool u8, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64,
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, Float16 $crate::f16, Float32 f32, Float64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// Evaluates `$body` with the constant `$N` set to `$size`, an element's size in bytes. This is for kernels that move
/// elements without interpreting them, which need to be compiled only four times.
macro_rules! with_size {
    ($size:expr, $N:ident => $body:expr) => {
        with_size!(@arms $size, $N, $body, 1 2 4 8)
    };
    (@arms $size:expr, $N:ident, $body:expr, $($n:literal)*) => {
        match $size {
            $($n => {
                const $N: usize = $n;
                $body
            })*
            _ => unreachable!("no dtype has this size"),
        }
    };
}
pub(crate) use with_size;

impl DType {
    /// Every dtype.
    pub const ALL: [Self; 12] = [
        Self::Bool,
        Self::Uint8,
        Self::Uint16,
        Self::Uint32,
        Self::Uint64,
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::Float16,
        Self::Float32,
        Self::Float64,
    ];

    /// The size of one element.
    pub fn size_bytes(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// NumPy's kind character: `b`, `u`, `i` or `f`.
    pub fn kind(self) -> char {
        // Each name starts with its kind.
        char::from(self.name().as_bytes()[0])
    }

    /// The dtype that has this NumPy kind character and element size, if there is one.
    pub fn from_kind(kind: char, size_bytes: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.kind() == kind && dtype.size_bytes() == size_bytes)
    }

    /// Whether the elements are floating-point numbers.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    /// The least and the greatest value of an integer or bool dtype. A float dtype has `None`.
    pub fn integer_range(self) -> Option<[i128; 2]> {
        let bits = 8 * self.size_bytes();
        match self.kind() {
            'b' => Some([0, 1]),
            'u' => Some([0, (1 << bits) - 1]),
            'i' => Some([-1 << (bits - 1), (1 << (bits - 1)) - 1]),
            _ => None,
        }
    }

    /// The name that NumPy and Zarr use, such as `float32`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Uint8 => "uint8",
            Self::Uint16 => "uint16",
            Self::Uint32 => "uint32",
            Self::Uint64 => "uint64",
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Float16 => "float16",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The Rust type of the elements of some [`DType`].
pub trait Element: bytemuck::Pod + PartialEq + fmt::Display + Send + Sync {
    /// The dtype of an array of this type. That of `u8` is uint8, though bools are held as `u8` too.
    const DTYPE: DType;

    /// The nearest float32.
    fn to_f32(self) -> f32;

    /// The value as a label id. A float is its [`nearest_id`](crate::nearest_id) if it has one, and otherwise rounds
    /// away from zero, so that it does not become background (id 0). A `u64` keeps its bits.
    fn to_id(self) -> i64;

    /// The value of this type that is nearest to `value`. An integer type rounds half to even, and saturates.
    fn from_f32(value: f32) -> Self;
}

#[inline(always)]
fn id_of_float(value: f64) -> i64 {
    crate::nearest_id(value).unwrap_or_else(|| round_away_from_zero(value))
}

/// Rounds a float to the next integer away from zero, without a branch. It saturates, and NaN becomes 0.
#[inline(always)]
fn round_away_from_zero(value: f64) -> i64 {
    let truncated = value as i64;
    let step_up = i64::from(value > truncated as f64);
    let step_down = i64::from(value < truncated as f64);
    truncated.saturating_add(step_up - step_down)
}

/// Implements [`Element`] for each row of a table: the Rust type, its dtype, and the function that rounds a float32
/// before it is cast to that type.
macro_rules! impl_element {
    ($($type:ty, $dtype:ident, $round:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn to_id(self) -> i64 {
                if Self::DTYPE.is_float() { id_of_float(self as f64) } else { self as i64 }
            }

            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                $round(value) as Self
            }
        }
    )*};
}

impl_element! {
    u8, Uint8, libm::rintf;
    u16, Uint16, libm::rintf;
    u32, Uint32, libm::rintf;
    u64, Uint64, libm::rintf;
    i8, Int8, libm::rintf;
    i16, Int16, libm::rintf;
    i32, Int32, libm::rintf;
    i64, Int64, libm::rintf;
    f32, Float32, core::convert::identity;
    f64, Float64, core::convert::identity;
}

impl Element for f16 {
    const DTYPE: DType = DType::Float16;

    #[inline(always)]
    fn to_f32(self) -> f32 {
        self.into()
    }

    fn to_id(self) -> i64 {
        id_of_float(self.into())
    }

    fn from_f32(value: f32) -> Self {
        f16::from_f32(value)
    }
}
