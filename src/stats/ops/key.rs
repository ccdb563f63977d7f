//! The key of a row in an op table.

use std::borrow::Cow;

use super::row::{PATH_SEPARATOR, device_label, split_label};
use crate::trace::model::DeviceKind;

/// What tells rows apart, on any host. Most have only a name, and a table may have a million of those.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OpKey {
    Name(String),
    Parts(Box<KeyParts>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyParts {
    /// Outside a tree, only the last name of the path.
    pub path: Vec<String>,
    pub split: Option<String>,
    /// In a split tree, the same for each outer scope of the path.
    pub outer_splits: Vec<Option<String>>,
    pub device: Option<DeviceKind>,
    /// For XLA's ops, whose names are each module's own.
    pub module: Option<String>,
}

impl From<KeyParts> for OpKey {
    fn from(mut parts: KeyParts) -> Self {
        let is_plain = parts.split.is_none() && parts.device.is_none() && parts.module.is_none();
        match &mut parts.path[..] {
            [name] if is_plain && parts.outer_splits.is_empty() => Self::Name(std::mem::take(name)),
            _ => Self::Parts(Box::new(parts)),
        }
    }
}

impl OpKey {
    fn parts(&self) -> Option<&KeyParts> {
        if let Self::Parts(parts) = self { Some(parts) } else { None }
    }

    pub fn path(&self) -> &[String] {
        match self {
            Self::Name(name) => std::slice::from_ref(name),
            Self::Parts(parts) => &parts.path,
        }
    }

    pub fn name(&self) -> &str {
        self.path().last().map_or("", String::as_str)
    }

    pub fn split(&self) -> Option<&str> {
        self.parts()?.split.as_deref()
    }

    pub fn outer_splits(&self) -> &[Option<String>] {
        self.parts().map_or(&[], |parts| &parts.outer_splits)
    }

    pub fn device(&self) -> Option<DeviceKind> {
        self.parts()?.device
    }

    pub fn module(&self) -> Option<&str> {
        self.parts()?.module.as_deref()
    }

    /// Its name as a table shows it.
    pub fn label(&self) -> Cow<'_, str> {
        if let Self::Name(name) = self {
            return name.into();
        }
        let name = split_label(&self.path().join(PATH_SEPARATOR), self.split());
        device_label(&name, self.device().map(DeviceKind::name)).into()
    }
}
