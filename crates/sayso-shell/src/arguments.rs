//! Sorts a program's arguments into subcommand, options and operands, as its profile says.

use super::harmless;
use super::profile::{Does, OtherOptions, Profile, Role};
use super::text::{UNKNOWN, is_listed, matches};

#[derive(Default)]
pub struct Arguments {
    pub subcommand: Vec<String>,
    pub options: Vec<Given>,
    pub operands: Vec<String>,
    /// How many operands stand before `--`, if that is there.
    pub before_dashes: Option<usize>,
    /// The first word that is, or may turn out to be, an option that is not known to be harmless.
    pub unknown_option: Option<String>,
    /// An option that the profile lacks stands before the first operand, so that could be its value.
    starts_unsurely: bool,
}

/// An option on the command line.
pub struct Given {
    pub name: String,
    pub value: Option<String>,
    /// None if the profile does not list it as taking a value.
    pub role: Option<Role>,
}

impl Arguments {
    /// Also narrows `profile` to the subcommand and variant that the words choose.
    pub fn read(words: &[String], profile: &mut Profile) -> Self {
        let mut arguments = Self::split(words, profile, profile, 0);
        let outer = profile.without_parts();
        let mut named = 0;
        if profile.has_subcommands() {
            let is_guarded = !matches!(profile.does, Some(Does::Read | Does::Run) | None);
            if arguments.operands.first().is_some_and(|first| first.contains(UNKNOWN)) {
                profile.refine(Profile::asking("Its subcommand is only known when it runs."));
            } else if let Some((part, length)) =
                profile.subcommand(&arguments.operands).filter(|_| !(is_guarded && arguments.starts_unsurely))
            {
                profile.refine(part);
                named = length;
                arguments = Self::split(words, &outer, profile, named);
            }
        }
        if let Some(part) = profile.variant(|options| arguments.has(options)) {
            profile.refine(part);
            arguments = Self::split(words, &outer, profile, named);
        }
        arguments
    }

    /// Options within the `named` words of a subcommand are the `outer` profile's.
    fn split(words: &[String], outer: &Profile, profile: &Profile, named: usize) -> Self {
        let mut arguments = Self::default();
        let (mut words, mut takes_options) = (words.iter(), true);
        while let Some(word) = words.next() {
            if takes_options && word == "--" {
                (takes_options, arguments.before_dashes) = (false, Some(arguments.operands.len()));
            } else if takes_options && word.starts_with('-') && word.len() > 1 {
                arguments.option(word, &mut words, if arguments.subcommand.len() < named { outer } else { profile });
                takes_options = !arguments.has_role(Role::Module) && !arguments.has_role(Role::Rest);
            } else if arguments.subcommand.len() < named {
                arguments.subcommand.push(word.clone());
            } else {
                let role = profile.role_of_operand(arguments.operands.len());
                if takes_options && word.starts_with(UNKNOWN) && profile.other_options() == OtherOptions::Ask {
                    arguments.unknown_option.get_or_insert(word.clone());
                }
                takes_options &=
                    !matches!(role, Role::Command | Role::Runnable | Role::Shell | Role::Script | Role::Tool);
                arguments.operands.push(word.clone());
            }
        }
        arguments
    }

    fn option<'a>(&mut self, word: &str, rest: &mut impl Iterator<Item = &'a String>, profile: &Profile) {
        let role = |name: &str| profile.options.iter().find(|(_, list)| is_listed(list, name)).map(|(role, _)| *role);
        let is_switch = |name: &str| {
            let lists = [profile.switches.as_str()].into_iter().chain(profile.variant_options());
            lists.flat_map(str::split_ascii_whitespace).any(|switch| matches(switch, name) && !name.contains(UNKNOWN))
        };
        let mut add = |name: &str, attached: Option<&str>| {
            let role = role(name);
            let value = attached.map(str::to_owned).or_else(|| role.and_then(|_| rest.next().cloned()));
            let is_listed = role.is_some() || is_switch(name);
            self.starts_unsurely |= !is_listed && value.is_none() && self.operands.is_empty();
            if !is_listed && !may_pass(name, profile) {
                self.unknown_option.get_or_insert(name.to_owned());
            }
            self.options.push(Given { name: name.to_owned(), value, role });
        };
        let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let is_whole = name.len() > 2 && (role(name).is_some() || is_switch(name));
        if word.starts_with("--") || profile.single_dash || is_whole {
            return add(name, attached);
        }
        for (at, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if role(&name).is_some() {
                let attached = word.split_at(at + letter.len_utf8()).1;
                return add(&name, Some(attached).filter(|attached| !attached.is_empty()));
            }
            add(&name, None);
        }
    }

    /// Whether one of the options in `list` is given.
    pub fn has(&self, list: &str) -> bool {
        self.options.iter().any(|option| is_listed(list, &option.name) && option.value.as_deref() != Some("false"))
    }

    pub fn values<'a>(&'a self, list: &'a str) -> impl Iterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |option| is_listed(list, &option.name))
            .filter_map(|option| option.value.as_deref())
    }

    /// The value that counts, which is the last.
    pub fn value<'a>(&'a self, list: &'a str) -> Option<&'a str> {
        self.values(list).last()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.options.iter().any(|option| option.role == Some(role))
    }
}

fn may_pass(option: &str, profile: &Profile) -> bool {
    // Many programs accept the start of an option for the whole.
    let is_abbreviation = || {
        let with_roles = profile.options.iter().filter(|(role, _)| **role != Role::Text).map(|(_, list)| list.as_str());
        let mut listed = with_roles.chain(profile.variant_options()).flat_map(str::split_ascii_whitespace);
        option.starts_with("--") && listed.any(|whole| whole.starts_with(option))
    };
    option.bytes().skip(1).all(|byte| byte.is_ascii_digit())
        || harmless::has("[options]", option)
        || (profile.other_options() == OtherOptions::Pass && !is_abbreviation())
}
