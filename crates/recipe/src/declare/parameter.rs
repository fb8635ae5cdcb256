//! The description of one parameter of a step, and the parameters that many steps share.

use super::kind::ParameterKind;

/// One key that a step accepts in a recipe.
#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: ParameterKind,
    /// What the parameter means, as Markdown.
    pub doc: &'static str,
    /// The value that it has if none is given, as TOML.
    pub default: Option<&'static str>,
    pub is_required: bool,
    pub(crate) role: ParameterRole,
    /// Whether it means the same in every step, so that the reference lists it by its name alone.
    pub(crate) is_common: bool,
}

/// What a parameter means to code outside its step's own file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterRole {
    /// It names the fields that the step works on.
    WorksOn,
    /// It names the step's result.
    Result,
    /// It says whether the step runs.
    Switch,
    /// It is the id of a class or a token, so the numbers next to it mean something else entirely.
    Id,
    /// It is the chance that the step is applied. A step that has one can be in a group.
    Chance,
    /// It names the group that the step is in.
    Membership,
    /// Only the step itself reads it.
    Own,
}

impl Parameter {
    /// Whether this is `when`, which switches its step on and off.
    pub fn is_step_switch(&self) -> bool {
        self.role == ParameterRole::Switch
    }

    /// Whether this is `group`, which names the group that its step is in.
    pub fn is_group_membership(&self) -> bool {
        self.role == ParameterRole::Membership
    }

    /// Whether the value is the id of a class or a token, and no amount.
    pub fn is_id(&self) -> bool {
        self.role == ParameterRole::Id
    }

    /// A parameter that a recipe must give.
    pub(super) const fn required(name: &'static str, kind: ParameterKind, doc: &'static str) -> Self {
        Self { name, kind, doc, default: None, is_required: true, role: ParameterRole::Own, is_common: false }
    }
}

/// Every step has this parameter without declaring it.
pub(crate) const WHEN: Parameter = Parameter {
    default: Some("true"),
    is_required: false,
    role: ParameterRole::Switch,
    ..Parameter::required("when", ParameterKind::Bool, "Whether the step runs.")
};

/// Every step that has a chance of being applied has this parameter without declaring it.
pub(crate) const GROUP: Parameter = Parameter {
    is_required: false,
    role: ParameterRole::Membership,
    ..Parameter::required(
        "group",
        ParameterKind::Group,
        "An earlier `group` step, which decides whether it is applied.",
    )
};

/// For a step that works on exactly one field.
pub(crate) const FIELD: Parameter = Parameter {
    role: ParameterRole::WorksOn,
    is_common: true,
    ..Parameter::required("field", ParameterKind::Field, "The field to work on.")
};

/// For a step that works on a list of fields.
pub(crate) const FIELDS: Parameter =
    Parameter { name: "fields", kind: ParameterKind::Fields, doc: "The fields to work on.", ..FIELD };

/// For a step that moves all spatial fields together, unless the recipe lists some.
pub(crate) const SPATIAL_FIELDS: Parameter =
    Parameter { doc: "If absent, every spatial field.", is_required: false, ..FIELDS };

/// For a step that changes all images, unless the recipe lists some fields. Its `Operation::works_on_images` says so.
pub(crate) const IMAGE_FIELDS: Parameter = Parameter { doc: "If absent, every image.", ..SPATIAL_FIELDS };

/// For a step whose result must be given a name.
pub(crate) const REQUIRED_INTO: Parameter =
    Parameter { role: ParameterRole::Result, ..Parameter::required("into", ParameterKind::Name, "The result's name.") };

/// For a step whose result replaces its field, unless the recipe gives another name.
pub(crate) const INTO: Parameter = Parameter {
    doc: "The result's name, if it does not replace the field.",
    is_required: false,
    is_common: true,
    ..REQUIRED_INTO
};

/// The key in a recipe for a struct's field. They are the same, except that a Rust keyword such as `r#as` loses its
/// `r#`.
pub(crate) const fn key_of(identifier: &'static str) -> &'static str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}
