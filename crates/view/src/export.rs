//! The command line and the Python that make what the page shows.

use crate::link::View;
use crate::protocol::Settings;
use crate::session::Session;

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

fn shell(words: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "=,./:_-+@".contains(letter))
    };
    let quoted = |word: &String| {
        if is_plain(word) { word.clone() } else { shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into() }
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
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
    let source = format!("{}{}", if session.source.starts_with('-') { "./" } else { "" }, session.source);
    let flags = repeated("--layout", session.layout.iter().map(|layout| &layout.name))
        .chain(repeated("--files", &session.files));
    ["patchlens".into(), verb.into(), source].into_iter().chain(flags).collect()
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

fn value(text: &str) -> String {
    let number = |part: &str| {
        part.trim().parse::<f64>().ok().filter(|number| number.is_finite()).map(|_| part.trim().to_owned())
    };
    let numbers = text.trim_matches(['[', ']']).split(',').map(number).collect::<Option<Vec<_>>>();
    match (text, numbers) {
        ("true", _) => "True".into(),
        ("false", _) => "False".into(),
        (_, Some(numbers)) if text.contains([',', '[']) => format!("[{}]", numbers.join(", ")),
        (_, Some(numbers)) => numbers.concat(),
        _ => string(text.trim_matches('"')),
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
