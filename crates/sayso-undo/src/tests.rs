use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use super::*;

struct World {
    folder: tempfile::TempDir,
    work: SavedWork,
}

impl World {
    fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("project")).unwrap();
        let work = SavedWork::new(&folder.path().join("sayso"), &folder.path().join("project"));
        let world = Self { folder, work };
        world.by_hand(setup);
        world
    }

    fn by_hand(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.work.project()).env("HOME", self.folder.path());
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            shell.env(name, "test");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Returns what is too large to save.
    fn run(&self, script: &str) -> Vec<String> {
        let too_large = self.work.begin("id", script).unwrap().too_large;
        self.by_hand(script);
        self.work.finish("id", Jobs::Ended).unwrap();
        too_large.iter().map(|path| path.strip_prefix(self.work.project()).unwrap().display().to_string()).collect()
    }

    fn last(&self, cause: Cause, count: usize) -> Vec<Step> {
        let steps = self.work.steps().unwrap().into_iter();
        steps.filter(|step| step.cause == cause && !step.is_undone).take(count).collect()
    }

    fn undo(&self, count: usize) {
        let problems = self.work.undo(&self.last(Cause::Command, count)).unwrap();
        assert!(problems.is_empty(), "{problems:?}");
    }

    fn state(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let (mut state, mut left) = (BTreeMap::new(), vec![self.work.project().to_owned()]);
        while let Some(path) = left.pop() {
            let metadata = fs::symlink_metadata(&path).unwrap();
            let content = if metadata.is_dir() {
                left.extend(fs::read_dir(&path).unwrap().map(|listed| listed.unwrap().path()));
                Vec::new()
            } else {
                fs::read_link(&path).map_or_else(|_| fs::read(&path).unwrap(), |to| entry::bytes_of(&to).to_vec())
            };
            state.insert(path, (metadata.mode(), content));
        }
        state
    }
}

const FILES: &str =
    "mkdir -p src/build empty data; echo 1 > src/a; echo 2 > src/build/b; echo 3 > notes; chmod +x notes
    ln -s src/a link; echo KEY=1 > .env; echo 4 > data/sales.csv; printf '.env\\ndata\\n/build\\n' > .gitignore";
const REPOSITORY: &str = "git init -q; git add -A; git commit -qm First; echo unsaved >> src/a";

const HARMS: [&str; 15] = [
    ": > notes",
    "rm -r src data .env link empty",
    "echo 9 > src/build/b",
    "touch -r notes ../time; echo 7 > notes; touch -r ../time notes",
    "chmod 600 notes; chmod 500 src",
    "rm src/a; chmod 500 src/build src",
    "mv src other",
    "echo new > src/build/c; mv src/build src/old; mv empty src/build",
    "rm -r src; echo file > src",
    "rm notes; mkdir notes; echo 1 > notes/inner",
    "rm link; ln -s notes link",
    "mkdir -p new/deep; echo 1 > new/deep/file; printf x > \"$(printf 'line\\nbreak')\"",
    "mv src node_modules; rm -r node_modules",
    "git reset -q --hard; git clean -qfdx",
    "find . -mindepth 1 -delete",
];

#[test]
fn every_kind_of_change_is_taken_back_and_made_again() {
    for harm in HARMS {
        let world = World::new(&format!("{FILES}; {REPOSITORY}"));
        let before = world.state();
        // Only older files are trusted to be unchanged, and that shortcut is to be tested too.
        std::thread::sleep(Duration::from_millis(30));
        world.run("true");
        world.run(harm);
        let after = world.state();
        assert_ne!(before, after, "{harm}");
        world.undo(1);
        assert_eq!(world.state(), before, "{harm}");
        world.work.undo(&world.last(Cause::Undo, 1)).unwrap();
        assert_eq!(world.state(), after, "{harm}");
        world.undo(1);
        assert_eq!(world.state(), before, "{harm}");
    }
}

#[test]
fn steps_go_back_one_by_one_or_together() {
    let world = World::new(FILES);
    let mut states = Vec::new();
    for script in ["echo a > notes", "mv src lib", "echo b > lib/a", "rm -r lib", "echo c > src"] {
        states.push(world.state());
        world.run(script);
        world.run("ls");
    }
    world.undo(1);
    assert_eq!(world.state(), states[4]);
    world.undo(3);
    assert_eq!(world.state(), states[1]);
    world.undo(1);
    assert_eq!(world.state(), states[0]);
    assert!(world.last(Cause::Command, 1).is_empty());
}

#[test]
fn a_repository_comes_back_with_its_history() {
    let world = World::new(&format!("{FILES}; {REPOSITORY}"));
    world.run("git commit -qam Second");
    world.run("rm -rf .git");
    let home = world.folder.path().join("sayso");
    assert_eq!(project_of(&home, &world.work.project().join("src")), world.work.project());
    world.undo(1);
    assert_eq!(world.by_hand("git fsck; git log --format=%s"), "Second\nFirst");
    world.run("touch notes; git status; git fetch -q .");
    world.undo(1);
    assert_eq!(world.by_hand("git fsck --no-dangling; git log --format=%s; git status -s"), "First\n M src/a");
}

#[test]
fn the_users_own_edits_stay_or_are_saved() {
    let world = World::new(FILES);
    world.run("echo agent > notes; mkdir new; echo agent > new/file");
    world.by_hand("echo mine > notes; echo mine > src/a; echo mine > new/mine");
    let plan = world.work.plan(&world.last(Cause::Command, 1)).unwrap();
    let newer: Vec<_> = plan.iter().filter(|change| change.has_newer_work).map(|change| &change.path).collect();
    assert_eq!(newer, [Path::new("notes")]);
    world.undo(1);
    assert_eq!(world.by_hand("cat notes src/a new/*"), "3\nmine\nmine");
    world.work.undo(&world.last(Cause::Undo, 1)).unwrap();
    assert_eq!(world.by_hand("cat notes"), "mine");
}

#[test]
fn a_file_tool_saves_only_the_way_to_its_files() {
    let world = World::new(FILES);
    let before = world.state();
    let whole = || SavedWork::new(&world.work.sayso_home, world.work.project());
    assert!(whole().only(&[world.folder.path().join("other")]).is_none());
    let work = whole().only(&["src/a", "new/deep/b"].map(|path| world.work.project().join(path))).unwrap();
    work.begin("id", "Write").unwrap();
    assert_eq!(work.open().unwrap().entry(Path::new("data/sales.csv")).unwrap(), None);
    world.by_hand("echo x > src/a; mkdir -p new/deep; echo x > new/deep/b");
    // Its end is never reported, and still the rest of the project does not count as its doing.
    world.undo(1);
    assert_eq!(world.state(), before);
}

#[test]
fn overlapping_commands_are_one_step() {
    let world = World::new(FILES);
    let before = world.state();
    world.work.begin("one", "first").unwrap();
    world.by_hand("echo x > notes");
    world.work.begin("two", "second").unwrap();
    world.work.finish("one", Jobs::Ended).unwrap();
    world.by_hand("echo y > notes; rm src/a");
    world.work.finish("two", Jobs::Ended).unwrap();
    assert_eq!(world.last(Cause::Command, 9).iter().map(|step| &step.label).collect::<Vec<_>>(), ["first & second"]);
    world.undo(1);
    assert_eq!(world.state(), before);
}

#[test]
fn a_server_does_not_join_later_commands() {
    let world = World::new(FILES);
    world.work.begin("server", "serve").unwrap();
    world
        .work
        .open()
        .and_then(|it| it.execute("UPDATE steps SET started = started - 61000", []).and(it.commit()))
        .unwrap();
    world.run("echo a > notes");
    world.run("echo b > notes");
    world.undo(1);
    assert_eq!(world.by_hand("cat notes"), "a");
}

#[test]
fn background_jobs_and_killed_commands_own_what_follows() {
    for ending in [Some(Jobs::StillRunning), None] {
        let world = World::new(FILES);
        world.work.begin("id", "job &").unwrap();
        ending.into_iter().for_each(|jobs| world.work.finish("id", jobs).unwrap());
        world.by_hand("rm notes");
        world.undo(1);
        assert_eq!(world.by_hand("cat notes"), "3");
    }
}

#[test]
fn links_do_not_lead_an_undo_out_of_the_project() {
    let world = World::new(&format!("{FILES}; mkdir ../outside; echo theirs | tee ../outside/a ../outside/new"));
    world.run("echo x > src/a; echo x > src/new; echo x > notes");
    world.by_hand("rm -r src notes; ln -s ../outside src; ln ../outside/a notes");
    world.undo(1);
    assert_eq!(world.by_hand("cat src/a notes ../outside/*"), "1\n3\ntheirs\ntheirs");
}

#[test]
fn only_what_tools_fill_is_left_out() {
    let world = World::new(&format!("{FILES}; mkdir -p build node_modules env/lib; touch env/pyvenv.cfg"));
    world.run("touch build/a node_modules/a env/lib/a");
    assert!(world.work.steps().unwrap().is_empty());
    world.run("touch src/CACHEDIR.TAG; echo build >> .gitignore");
    world.run("rm src/a src/build/b");
    world.undo(1);
    assert_eq!(world.by_hand("cat src/a src/build/b"), "1\n2");
}

#[test]
fn what_is_too_large_is_reported_and_never_deleted() {
    let mut world =
        World::new(&format!("{FILES}; head -c 30000 /dev/zero > big; mkdir many; cd many; touch $(seq 99)"));
    world.work.limits = Limits { file: 20_000, copy: 200_000, ..LIMITS };
    assert_eq!(world.run("head -c 30000 /dev/zero > output"), ["big", "many"]);
    assert_eq!(world.run("head -c 30000 /dev/zero >> notes"), ["big", "many"]);
    let problems = world.work.undo(&world.last(Cause::Command, 2)).unwrap();
    assert!(matches!(problems[..], [Problem::MovedAside { .. }]), "{problems:?}");
    assert_eq!(world.by_hand("cat notes; cat notes.before-undo output | wc -c | tr -d ' '"), "3\n60002");
}

#[test]
fn a_full_copy_still_takes_small_edits() {
    let mut world = World::new(FILES);
    world.run("true");
    world.work.limits.copy = world.work.open().unwrap().number("SELECT sum(weight) FROM entries", []).unwrap() as u64;
    world.by_hand("echo more >> notes; echo new > new; head -c 10000 /dev/zero > large");
    assert_eq!(world.run("rm new notes"), ["large"]);
    world.undo(1);
    assert_eq!(world.by_hand("cat notes new"), "3\nmore\nnew");
}

#[test]
fn storage_is_bounded_and_expires() {
    let mut world = World::new(FILES);
    world.work.limits = Limits { project: 1 << 20, ..LIMITS };
    for _ in 0..30 {
        world.run("head -c 100000 /dev/urandom > notes");
    }
    assert!((4..11).contains(&world.work.steps().unwrap().len()));
    assert!(world.work.open().unwrap().size().unwrap() <= 1 << 20);
    world.undo(3);

    world.work.limits.age = Duration::ZERO;
    std::thread::sleep(Duration::from_millis(5));
    world.run("true");
    assert!(world.work.steps().unwrap().is_empty());
    let mut other = SavedWork::new(&world.work.sayso_home, &world.folder.path().join("other"));
    other.limits.age = Duration::ZERO;
    other.begin("id", "true").unwrap();
    assert!(!world.work.storage.exists());
}

#[test]
fn commands_may_start_at_the_same_moment() {
    let world = World::new(FILES);
    let before = world.state();
    std::thread::scope(|scope| {
        for id in ["a", "b", "c", "d", "e", "f"] {
            let work = &world.work;
            scope.spawn(move || {
                work.begin(id, id).unwrap();
                fs::write(work.project().join(id), id).unwrap();
                work.finish(id, Jobs::Ended).unwrap();
            });
        }
    });
    world.undo(6);
    assert_eq!(world.state(), before);
}

#[test]
fn a_job_that_has_ended_owns_no_later_edit() {
    let world = World::new(FILES);
    world.work.begin("id", "job &").unwrap();
    let started = SystemTime::now();
    world.work.finish("id", Jobs::StillRunning).unwrap();
    world.by_hand("rm notes");
    world.work.finish_jobs(started).unwrap();
    world.by_hand("echo mine > src/a");
    world.undo(1);
    assert_eq!(world.by_hand("cat notes src/a"), "3\nmine");
}

#[test]
fn work_in_a_folder_that_looks_generated_is_saved() {
    let setup = "mkdir build tools; echo 5 > build/deploy.sh; echo 6 > tools/mine.py; touch tools/pyvenv.cfg";
    let world = World::new(&format!("{FILES}; {REPOSITORY}; {setup}; git add -f build"));
    world.run("rm -r build tools");
    world.undo(1);
    assert_eq!(world.by_hand("cat build/deploy.sh tools/mine.py"), "5\n6");
}

#[test]
fn later_commits_stay() {
    let world = World::new(&format!("{FILES}; {REPOSITORY}"));
    world.run("echo theirs > notes; git commit -qm Agent notes");
    world.by_hand("git commit -qm User src/a");
    let problems = world.work.undo(&world.last(Cause::Command, 1)).unwrap();
    assert!(matches!(problems[..], [Problem::BranchesKept { .. }]));
    assert_eq!(world.by_hand("git log --format=%s; cat notes"), "User\nAgent\nFirst\n3");
}

#[test]
fn a_linked_work_trees_repository_comes_back_and_its_other_work_trees_are_left_alone() {
    let world = World::new(
        "git init -q ../main; cd ../main; git commit -qm First --allow-empty; git worktree add -q ../project",
    );
    world.run("rm -r ../main/.git/objects ../main/.git/refs");
    world.undo(1);
    world.run("git commit -qm Agent --allow-empty; git -C ../main commit -qm Beside --allow-empty");
    world.undo(1);
    assert_eq!(world.by_hand("git log --format=%s; git -C ../main log --format=%s"), "First\nBeside\nFirst");
}
