//! The two macros with which a step's file declares the step and its choices.

/// Declares a step: a struct of its typed arguments, and the constant `DECLARATION` of that struct.
///
/// ```text
/// declare_step! {
///     /// What the step does. Users read this in the reference and in the viewer.
///     #[step(op = "threshold", works_on = FIELDS, result = INTO)]
///     struct Threshold {
///         /// What the parameter means. Users read this too.
///         level: f64 = takes::number(0.0, 1.0).or("0.5"),
///     }
/// }
/// ```
///
/// Each field is a parameter, whose key in a recipe is the field's name. After the `=` comes what it accepts, from
/// [`takes`](super::takes), which must agree with the field's type. In the struct, the value is wrapped in an
/// [`Argument`](super::Argument). The struct must implement [`Operation`](crate::step::Operation).
///
/// All but `op` may be left out of `#[step(..)]`, whose keys come in this order:
///
/// - `works_on` is the parameter that names the step's fields: `FIELD`, `FIELDS` or `SPATIAL_FIELDS`.
/// - `result` is the parameter that names its result: `INTO` or `REQUIRED_INTO`. The planner reads these two itself.
/// - `one_of` lists optional fields of which a recipe must give exactly one.
/// - `for_labels = true` says that the step is meant for labels.
macro_rules! declare_step {
    (
        $(#[doc = $doc:literal])+
        #[step(
            op = $op:literal
            $(, works_on = $works_on:ident)?
            $(, result = $result:ident)?
            $(, one_of = [$($alternative:ident),+])?
            $(, for_labels = $for_labels:literal)?
        )]
        struct $step:ident {
            $(
                $(#[doc = $field_doc:literal])*
                $field:ident: $type:ty = $takes:expr,
            )*
        }
    ) => {
        #[derive(Debug)]
        pub(super) struct $step {
            $($field: $crate::declare::Argument<$type>,)*
        }

        impl $step {
            pub(super) const DECLARATION: $crate::declare::Declaration = $crate::declare::Declaration {
                op: $op,
                // Each line of a doc comment starts with a space, which here separates it from the line before.
                doc: concat!($($doc),+).trim_ascii_start(),
                parameters: &[
                    $($works_on,)?
                    $($crate::declare::takes::Takes::<$type>::parameter(
                        $takes,
                        $crate::declare::key_of(stringify!($field)),
                        concat!($($field_doc),*).trim_ascii_start(),
                    ),)*
                    $($result,)?
                ],
                one_of: &[$($(stringify!($alternative)),+)?],
                is_for_labels: false $(|| $for_labels)?,
                build: |_bindings| {
                    let step = $step {
                        $($field: $crate::declare::Argument::new(
                            _bindings,
                            $crate::declare::key_of(stringify!($field)),
                        ),)*
                    };
                    // This stops the build if `one_of` names a field that the step does not have.
                    $($(let _ = &step.$alternative;)+)?
                    std::sync::Arc::new(step)
                },
            };
        }
    };
}

/// Declares an enum for a parameter that takes one of some words. Each variant is followed by its word.
///
/// ```text
/// choices! {
///     enum PoolMode {
///         Mean = "mean",
///         Max = "max",
///     }
/// }
/// ```
macro_rules! choices {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident {
            $($variant:ident = $word:literal,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($variant,)+
        }

        impl $crate::declare::Choice for $name {
            const WORDS: &'static [&'static str] = &[$($word),+];

            fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use {choices, declare_step};
