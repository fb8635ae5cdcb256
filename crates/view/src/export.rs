//! The command line and the Python that make what the page shows.

use crate::link::View;
use patchlens_protocol::Settings;
use patchlens_protocol::session::Session;

/// What the page calls the files that it saves, and that a command then needs.
pub const RECIPE_FILE: &str = "recipe.toml";
pub const IDS_FILE: &str = "ids.txt";

pub struct Run<'a> {
    pub session: &'a Session,
    pub view: &'a View,
    /// A built-in's name, or a file.
    pub recipe: &'a str,
    pub settings: &'a Settings,
    /// `None` if the samples can only be given as a list of ids.
    pub conditions: Option<Vec<String>>,
}

/// The words as a shell's line.
pub fn shell(words: &[impl AsRef<str>]) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "=,./:_-+@".contains(letter);
    let escaped = |byte: u8| if is_plain(byte.into()) { char::from(byte).into() } else { format!("\\x{byte:02x}") };
    let quoted = |word: &str| match shlex::try_quote(word) {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        // A terminal acts on a control character that is pasted, even between quotes.
        Ok(quoted) if !word.contains(|letter: char| letter.is_control() && letter != '\n') => quoted.into(),
        _ => format!("$'{}'", String::from_iter(word.bytes().map(escaped))),
    };
    Vec::from_iter(words.iter().map(|word| quoted(word.as_ref()))).join(" ")
}

/// A path that no command takes for a flag.
pub fn operand(path: &str) -> String {
    format!("{}{path}", if path.starts_with('-') { "./" } else { "" })
}

fn repeated<'a>(
    flag: &'a str,
    values: impl IntoIterator<Item = impl Into<String> + 'a, IntoIter: 'a>,
) -> impl Iterator<Item = String> + 'a {
    values.into_iter().map(Into::into).flat_map(move |value: String| match value.starts_with('-') {
        true => vec![format!("{flag}={value}")],
        false => vec![flag.to_owned(), value],
    })
}

pub fn where_flags(conditions: &[String]) -> String {
    shell(&Vec::from_iter(repeated("--where", conditions)))
}

/// The command for `patchlens VERB`, as far as its source.
fn start(verb: &str, session: &Session) -> Vec<String> {
    let flags = repeated("--layout", session.layout.iter().map(|layout| &layout.name))
        .chain(repeated("--files", &session.files));
    ["patchlens".into(), verb.into(), operand(&session.source)].into_iter().chain(flags).collect()
}

pub fn view_command(source: &str) -> String {
    shell(&start("view", &Session { source: source.into(), ..Session::default() }))
}

pub fn check_command(session: &Session) -> String {
    shell(&start("check", session)) + " --json > health.json"
}

fn string(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\x{:02x}", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escaped)))
}

/// The package takes a string as `--set` does, so anything but plain numbers stays one.
fn value(text: &str) -> String {
    let is_number = |part: &&str| {
        let digits = part.strip_prefix('-').unwrap_or(part).as_bytes();
        matches!(digits, [b'0'] | [b'0', b'.', ..] | [b'1'..=b'9', ..])
            && !part.ends_with('.')
            && part.parse().is_ok_and(f64::is_finite)
    };
    let listed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let parts = Vec::from_iter(listed.unwrap_or(text).split(',').map(str::trim));
    match text {
        "true" => "True".into(),
        "false" => "False".into(),
        _ if !parts.iter().all(is_number) => string(text),
        _ if listed.is_some() || parts.len() > 1 => format!("[{}]", parts.join(", ")),
        _ => parts.concat(),
    }
}

impl Run<'_> {
    /// With `last`, it stops after the batch of that number.
    pub fn command(&self, last: Option<u64>) -> String {
        let (mut words, view) = (start("run", self.session), self.view);
        words.extend(repeated("--recipe", [self.recipe]));
        words.extend(repeated("--set", self.settings.iter().map(|(key, value)| format!("{key}={value}"))));
        words.extend(repeated("--where", self.conditions.iter().flatten()));
        words.extend(repeated("--ids", self.conditions.is_none().then_some(IDS_FILE)));
        words.extend(view.shuffle.then(|| "--shuffle".into()));
        let limit = last.map(|last| last.saturating_add(1).saturating_mul(view.batch_size as u64));
        let numbers = [
            ("--batch-size", Some(view.batch_size as u64)),
            ("--seed", Some(view.seed)),
            ("--epoch", Some(view.epoch)),
            ("--limit", limit),
        ];
        numbers
            .into_iter()
            .for_each(|(flag, number)| words.extend(repeated(flag, number.map(|number| number.to_string()))));
        words.extend(["-o".into(), "batches".into()]);
        shell(&words)
    }

    pub fn python(&self) -> String {
        let (Session { source, layout, files, .. }, view) = (self.session, self.view);
        let list = |items: &Vec<String>| {
            (!items.is_empty())
                .then(|| format!("[{}]", Vec::from_iter(items.iter().map(|item| string(item))).join(", ")))
        };
        let params =
            Vec::from_iter(self.settings.iter().map(|(key, text)| format!("{}: {}", string(key), value(text))));
        let named = [
            ("layout", layout.as_ref().map(|layout| string(&layout.name))),
            ("files", list(files)),
            ("params", (!params.is_empty()).then(|| format!("{{{}}}", params.join(", ")))),
            ("where", self.conditions.as_ref().and_then(list)),
            ("ids", self.conditions.is_none().then(|| string(IDS_FILE))),
            ("seed", Some(view.seed.to_string())),
        ];
        let named =
            String::from_iter(named.into_iter().filter_map(|(name, value)| Some(format!(", {name}={}", value?))));
        format!(
            "import patchlens\n\ndata = patchlens.Dataset({}, {}{named})\ndata.set_epoch({})\nloader = patchlens.Loader(data, batch_size={}, shuffle={})",
            string(source),
            string(self.recipe),
            view.epoch,
            view.batch_size,
            value(&view.shuffle.to_string())
        )
    }
}

#[test]
fn what_users_named_stays_one_word() {
    let session = Session { source: "-my $(set)'s".into(), ..Session::default() };
    let settings = vec![("shape".into(), "8, 8".into()), ("pad".into(), "true".into()), ("clip".into(), "inf".into())];
    let run = Run {
        session: &session,
        view: &View::default(),
        recipe: "r",
        settings: &settings,
        conditions: Some(vec!["age>\"3\n".into()]),
    };
    assert_eq!(
        shlex::split(&run.command(Some(1))).unwrap().join("|"),
        "patchlens|run|./-my $(set)'s|--recipe|r|--set|shape=8, 8|--set|pad=true|--set|clip=inf|--where|age>\"3\n|--batch-size|4|--seed|0|--epoch|0|--limit|8|-o|batches"
    );
    assert!(
        run.python()
            .contains(r#"params={"shape": [8, 8], "pad": True, "clip": "inf"}, where=["age>\"3\x0a"], seed=0)"#)
    );
}

#[test]
fn only_plain_numbers_become_literals() {
    let texts = ["-0.5", "[4]", "007", "\"5\"", "[[1, 2], [3]]", "{ 1 = 2 }"];
    assert_eq!(texts.map(value).join(" "), r#"-0.5 [4] "007" "\"5\"" "[[1, 2], [3]]" "{ 1 = 2 }""#);
    assert_eq!(shell(&["a\u{15}'é"]), r"$'a\x15\x27\xc3\xa9'");
}
