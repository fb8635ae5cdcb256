//! The command lines and the Python code that make the same data as the page shows.

use patchlens_protocol::session::Session;
use patchlens_protocol::{BatchRow, Settings};

use crate::link::View;
use crate::{python_literal, shell};

const RECIPE_FILE: &str = "recipe.toml";

/// The name of the file with the list of the chosen samples' ids.
pub const IDS_FILE: &str = "ids.txt";

/// The name under which the page downloads a recipe, and by which an exported command then reads it. It is never that
/// of the `--recipe` file, or the command would run that file without complaint.
pub fn recipe_download_name(session: &Session) -> &'static str {
    let given_name = session.recipe.as_ref().and_then(|file| file.name.rsplit(['/', '\\']).next());
    if given_name.is_some_and(|name| name.eq_ignore_ascii_case(RECIPE_FILE)) {
        "edited-recipe.toml"
    } else {
        RECIPE_FILE
    }
}

/// What a link keeps of the `--recipe` file's text, to tell later whether the file has changed.
pub fn checksum(text: &str) -> u32 {
    crc32fast::hash(text.as_bytes())
}

/// `text` with the line ends of the `file_text` that it is to replace, as editing a recipe turns them all into LF.
pub fn with_line_ends_of(file_text: &str, text: &str) -> String {
    if file_text.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
}

/// Which of a batch's rows is "this example": the one that was clicked or else the first, among those of the chosen
/// sample. If the batch has none of that sample, it is the batch's first.
pub fn selected_row(rows: &[BatchRow], clicked: Option<usize>, chosen_sample: Option<usize>) -> usize {
    let is_of_chosen = |&index: &usize| rows.get(index).is_some_and(|row| Some(row.sample) == chosen_sample);
    clicked.into_iter().chain(0..rows.len()).find(is_of_chosen).unwrap_or(0)
}

/// Everything that decides which batches the page shows.
pub struct BatchExport<'a> {
    pub session: &'a Session,
    pub view: &'a View,
    /// A built-in recipe's name, or a file.
    pub recipe: &'a str,
    pub settings: &'a Settings,
    /// The conditions that select the samples. It is `None` if they can only be given as a list of ids.
    pub conditions: Option<Vec<String>>,
    /// Whether a file has lost samples. The page goes on without those, and the command and Python must be told to.
    pub has_lost_samples: bool,
}

/// A command line that is being put together.
#[derive(Default)]
struct CommandLine {
    words: Vec<String>,
}

impl CommandLine {
    /// `patchlens VERB`, with the session's source and the flags that open it.
    fn new(verb: &str, session: &Session) -> Self {
        let mut command = Self { words: vec!["patchlens".into(), verb.into(), shell::operand(&session.source)] };
        if let Some(layout) = &session.layout {
            command.add_flag("--layout", &layout.name);
        }
        for glob in &session.files {
            command.add_flag("--files", glob);
        }
        command
    }

    fn add_flag(&mut self, flag: &str, value: &str) {
        // As a word of its own, a value that starts with a hyphen would be taken for another flag.
        if value.starts_with('-') {
            self.words.push(format!("{flag}={value}"));
        } else {
            self.words.extend([flag.to_owned(), value.to_owned()]);
        }
    }

    fn add_conditions(&mut self, conditions: &[String]) {
        for condition in conditions {
            self.add_flag("--where", condition);
        }
    }

    fn text(&self) -> String {
        shell::line(&self.words)
    }
}

/// The flags that select the samples for which `conditions` hold.
pub fn where_flags(conditions: &[String]) -> String {
    let mut flags = CommandLine::default();
    flags.add_conditions(conditions);
    flags.text()
}

/// The command that opens the viewer on another source.
pub fn view_command(source: &str) -> String {
    CommandLine::new("view", &Session { source: source.into(), ..Session::default() }).text()
}

/// The command that writes a health report, which the page can then load.
pub fn check_command(session: &Session) -> String {
    CommandLine::new("check", session).text() + " --json > health.json"
}

impl BatchExport<'_> {
    /// The command that writes the batches. With `last_batch`, it stops after the batch of that number.
    pub fn command(&self, last_batch: Option<u64>) -> String {
        let view = self.view;
        let mut command = CommandLine::new("run", self.session);
        command.add_flag("--recipe", self.recipe);
        for (key, value) in self.settings {
            command.add_flag("--set", &format!("{key}={value}"));
        }
        match &self.conditions {
            Some(conditions) => command.add_conditions(conditions),
            None => command.add_flag("--ids", IDS_FILE),
        }
        if self.has_lost_samples {
            command.add_flag("--on-error", "skip");
        }
        if view.shuffle {
            command.words.push("--shuffle".into());
        }
        command.add_flag("--batch-size", &view.batch_size.to_string());
        command.add_flag("--seed", &view.seed.to_string());
        command.add_flag("--epoch", &view.epoch.to_string());
        if let Some(last_batch) = last_batch {
            let example_count = last_batch.saturating_add(1).saturating_mul(view.batch_size as u64);
            command.add_flag("--limit", &example_count.to_string());
        }
        command.add_flag("-o", "batches");
        command.text()
    }

    /// The Python code that makes a loader of the same batches.
    pub fn python(&self) -> String {
        let View { epoch, batch_size, shuffle, .. } = self.view;
        let lines = [
            "import patchlens\n".to_owned(),
            format!("data = patchlens.Dataset({})", self.dataset_arguments().join(", ")),
            format!("data.set_epoch({epoch})"),
            format!(
                "loader = patchlens.Loader(data, batch_size={batch_size}, shuffle={})",
                python_literal::boolean(*shuffle)
            ),
        ];
        lines.join("\n")
    }

    fn dataset_arguments(&self) -> Vec<String> {
        use python_literal::{setting, string, strings};

        let Session { source, layout, files, .. } = self.session;
        let mut arguments = vec![string(source), string(self.recipe)];
        if let Some(layout) = layout {
            arguments.push(format!("layout={}", string(&layout.name)));
        }
        if !files.is_empty() {
            arguments.push(format!("files={}", strings(files)));
        }
        if !self.settings.is_empty() {
            let items = self.settings.iter().map(|(key, value)| format!("{}: {}", string(key), setting(value)));
            arguments.push(format!("params={{{}}}", Vec::from_iter(items).join(", ")));
        }
        match &self.conditions {
            Some(conditions) if conditions.is_empty() => {}
            Some(conditions) => arguments.push(format!("where={}", strings(conditions))),
            None => arguments.push(format!("ids={}", string(IDS_FILE))),
        }
        if self.has_lost_samples {
            arguments.push(format!("on_error={}", string("skip")));
        }
        arguments.push(format!("seed={}", self.view.seed));
        arguments
    }
}

#[test]
fn this_example_is_always_a_row_of_the_batch() {
    let rows = [4, 5, 5].map(|sample| BatchRow { sample, example: 0 });
    assert_eq!(selected_row(&rows, Some(2), Some(5)), 2);
    assert_eq!(selected_row(&rows, Some(0), Some(5)), 1);
    assert_eq!(selected_row(&rows, Some(9), Some(7)), 0);
}

#[test]
fn what_users_named_stays_one_word() {
    let session = Session { source: "-my $(set)'s".into(), ..Session::default() };
    let settings = vec![("shape".into(), "8, 8".into()), ("pad".into(), "true".into()), ("clip".into(), "inf".into())];
    let run = BatchExport {
        session: &session,
        view: &View::default(),
        recipe: "r",
        settings: &settings,
        conditions: Some(vec!["age>\"3\n".into()]),
        has_lost_samples: false,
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
