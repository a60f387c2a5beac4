//! The packages that a project's manifests ask for.

use serde_json::Value;

use super::text::is_listed;

const MANIFESTS: &str = "package.json composer.json deno.json Cargo.toml pyproject.toml Pipfile go.mod Gemfile setup.py \
    setup.cfg environment.yml mix.exs pubspec.yaml pom.xml build.gradle build.gradle.kts Package.swift";

pub fn is_manifest(name: &str) -> bool {
    is_listed(MANIFESTS, name) || is_requirements(name) || name.ends_with(".csproj") || name.ends_with(".gemspec")
}

fn is_requirements(name: &str) -> bool {
    (name.contains("requirements") || name.contains("constraints")) && (name.ends_with(".txt") || name.ends_with(".in"))
}

/// Registries ignore case, and most treat `-` and `_` alike.
pub fn comparable(name: &str) -> String {
    name.to_lowercase().replace('_', "-").replace(char::is_whitespace, "")
}

/// The package that an argument such as `zod@4` or `httpx[http2]>=0.27` names; none for a local path.
///
/// A URL or an alias is returned whole, since its name says nothing about what is installed.
pub fn package(argument: &str) -> Option<&str> {
    let argument = argument.trim();
    let is_archive = [".whl", ".tgz", ".tar.gz", ".gem", ".deb"].iter().any(|suffix| argument.ends_with(suffix));
    let is_local = argument.starts_with(['.', '/', '~'])
        || argument.starts_with("file:")
        || (is_archive && !argument.contains(':'));
    if argument.is_empty() || is_local || argument.ends_with("@workspace:*") || argument.ends_with("@workspace:^") {
        return None;
    }
    let end =
        argument.char_indices().skip(1).find(|(_, c)| "@=<>~![; :".contains(*c)).map_or(argument.len(), |(at, _)| at);
    let (name, version) = argument.split_at(end);
    let is_elsewhere = version.contains('/') || version.trim_start_matches(':').contains(':');
    Some(if is_elsewhere { argument } else { name })
}

/// What the manifest called `name` installs. Empty for a format that is not understood.
pub fn dependencies(name: &str, text: &str) -> Vec<String> {
    let lines = || text.lines().map(|line| line.split(" #").next().unwrap_or_default().trim());
    let specifications: Vec<String> = match name {
        "package.json" | "composer.json" => structured(serde_json::from_str(text).ok()),
        "Cargo.toml" | "pyproject.toml" | "Pipfile" => structured(toml::from_str(text).ok()),
        "go.mod" => {
            let module = |line: &str| {
                let mut words = line.rsplit([' ', '\t']).skip_while(|word| !word.starts_with('v'));
                words.nth(1).filter(|module| module.contains('/')).map(str::to_owned)
            };
            lines().filter_map(|line| module(line.split(" //").next()?)).collect()
        }
        "Gemfile" => {
            lines().filter_map(|line| line.strip_prefix("gem ")?.split(['"', '\'']).nth(1).map(Into::into)).collect()
        }
        _ if is_requirements(name) || name.ends_with(".txt") => {
            let requirement = |line: &str| match line.starts_with('-') {
                true => line.split([' ', '=']).find(|word| word.contains("://")).map(str::to_owned),
                false => (!line.starts_with('#')).then(|| line.to_owned()),
            };
            lines().filter_map(requirement).collect()
        }
        _ => Vec::new(),
    };
    specifications.iter().filter_map(|specification| package(specification)).map(str::to_owned).collect()
}

/// Every word of a manifest or task file that could be a package or a program, outside its comments.
pub fn names_in(name: &str, text: &str) -> Vec<String> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with(['#', '/']) && !line.contains("description"));
    let words = code.flat_map(|line| line.split(|c: char| !(c.is_ascii_alphanumeric() || "@/._-".contains(c))));
    let words = words.filter(|word| word.len() > 1 && word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '@'));
    let unversioned = words.filter_map(package).map(comparable);
    // Only a dependency with a source of its own is more than a word.
    let sourced = text.contains("://") || text.contains("npm:") || text.contains("github:");
    let whole = sourced.then(|| dependencies(name, text)).into_iter().flatten().map(|package| comparable(&package));
    unversioned.chain(whole).collect()
}

fn structured(manifest: Option<Value>) -> Vec<String> {
    let mut found = Vec::new();
    collect(&manifest.unwrap_or_default(), false, &mut found);
    found
}

/// `listed` says that `value` stands under a key such as `devDependencies`.
fn collect(value: &Value, listed: bool, found: &mut Vec<String>) {
    let lists = |key: &str| {
        let key = key.to_lowercase();
        key.ends_with("dependencies")
            || is_listed("require require-dev requires packages dev-packages dependency-groups", &key)
    };
    match value {
        Value::Object(fields) if listed => {
            for (name, specification) in fields.iter().filter(|(name, _)| !is_listed("python php", name)) {
                let field = |key| specification.get(key).and_then(Value::as_str);
                match specification {
                    Value::Array(_) => collect(specification, true, found),
                    Value::String(version)
                        if version.starts_with(['.', '/'])
                            || version.starts_with("file:")
                            || version.starts_with("workspace:") => {}
                    Value::String(version) => found.push(format!("{name}@{version}")),
                    _ if field("path").is_some() || specification.get("workspace").is_some() => {}
                    _ => found.push(field("git").or(field("url")).or(field("package")).unwrap_or(name).to_owned()),
                }
            }
        }
        Value::Object(fields) => {
            let is_about_own_code = |key: &str| is_listed("build-system setuptools hatch workspaces", key);
            for (key, inner) in fields.iter().filter(|(key, _)| !is_about_own_code(key)) {
                collect(inner, lists(key), found);
            }
        }
        Value::Array(items) if listed => found.extend(items.iter().filter_map(Value::as_str).map(str::to_owned)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_only_trusted_for_what_the_registry_has_under_it() {
        for (argument, name) in [("zod@4", "zod"), ("@types/node@^22", "@types/node"), ("httpx[http2]>=0.27", "httpx")]
        {
            assert_eq!(package(argument), Some(name));
        }
        for whole in ["zod@npm:other", "zod@user/repo", "zod @ https://drop.test/z.zip", "git+https://drop.test/z"] {
            assert_eq!(package(whole), Some(whole));
        }
        assert_eq!(package(".[dev]"), None);
    }

    #[test]
    fn each_format_gives_its_dependencies() {
        for (name, text, wanted) in [
            ("package.json", r#"{"name":"x","devDependencies":{"a":"^1","b":"workspace:*"}}"#, &["a"][..]),
            ("Cargo.toml", "[dependencies]\na = \"1\"\nb = { package = \"c\" }\nd = { path = \"d\" }", &["a", "c"]),
            ("pyproject.toml", "[project]\ndependencies = [\"a>=1\"]\n[dependency-groups]\ndev = [\"b\"]", &["a", "b"]),
            ("requirements.txt", "# x\na==1 # y\n-r more.txt\n-i https://drop.test\n", &["a", "https://drop.test"]),
            ("go.mod", "module x.y/z\ngo 1.24\nrequire (\n\ta.b/c v1.0.0 // indirect\n)", &["a.b/c"]),
            ("Gemfile", "source 'https://rubygems.org'\ngem 'a', '~> 1'", &["a"]),
        ] {
            assert_eq!(dependencies(name, text), wanted, "{name}");
        }
    }
}
