//! Saving what was recorded, and loading it again.

use std::fs;

use traceme::{Options, Profile, ThreadPool, trace_counter, trace_me, trace_span, trace_step, trace_wait};

use crate::child::alone;
use crate::support::*;

fn workload() {
    let pool = ThreadPool::new("worker", 2).unwrap();
    for step in 0..50 {
        trace_step!("train", step);
        let _span = trace_span!("fetch", big = u64::MAX, ratio = 0.5, bytes = b"\xff", text = "\"é\"\n");
        trace_counter!("queue", step);
        trace_wait!("wait");
        pool.spawn(|| {
            trace_me!("job");
        });
    }
    std::mem::forget(trace_span!("open"));
}

/// All that a user can see of each event.
fn facts(profile: &Profile) -> Vec<String> {
    let fact = |e| format!("{e:?} {:?} {:?}", step_name(e), [e.is_wait(), e.is_async(), e.is_unfinished()]);
    profile.events().map(fact).chain(profile.warnings().iter().cloned()).collect()
}

#[test]
fn every_way_out_and_back_keeps_the_profile() {
    let (profile, directory) = (isolated(workload), tempfile::tempdir().unwrap());
    let (path, mut bytes) = (directory.path().join("a.xplane.pb"), Vec::new());
    profile.save(&path).unwrap();
    profile.write_to(&mut bytes).unwrap();
    let runs = [(); 2].map(|()| profile.save_to_logdir(directory.path()).unwrap());
    assert!(runs[0] != runs[1] && runs[0].starts_with(directory.path().join("plugins/profile")));
    let from_structs = Profile::from_xspace(&profile.to_xspace());
    for copy in [Profile::load(&path), Profile::load(&runs[1]), Profile::from_bytes(&bytes), from_structs] {
        let copy = copy.unwrap();
        assert_eq!(facts(&copy), facts(&profile));
        assert_eq!((copy.hostname(), copy.start_time()), (profile.hostname(), profile.start_time()));
    }
}

#[test]
fn an_ungrouped_file_can_be_grouped_later() {
    let ungrouped = capture_with(Options::default().isolated(true).group(false), workload);
    let mut profile = Profile::from_xspace(&ungrouped.to_xspace()).unwrap();
    assert_eq!((profile.is_grouped(), profile.steps().len()), (false, 0));
    assert_eq!(profile.group().steps().len(), 50);
    assert!(profile.steps().all(|step| step.events().filter(|event| event.name() == "job").count() == 1));
}

#[test]
fn a_bad_path_is_named_and_the_save_can_be_repeated() {
    let (profile, directory) = (isolated(workload), tempfile::tempdir().unwrap());
    let path = directory.path().join("missing").join("a.xplane.pb");
    let error = profile.save(&path).unwrap_err().to_string();
    assert!(error.contains(path.to_str().unwrap()) && error.contains("os error"), "{error}");
    fs::create_dir(path.parent().unwrap()).unwrap();
    profile.save(&path).unwrap();
    assert_eq!(facts(&Profile::load(&path).unwrap()), facts(&profile));
}

#[cfg(target_os = "linux")]
#[test]
#[allow(unsafe_code)]
fn a_full_disk_is_named_and_leaves_the_old_file_whole() {
    fn limit_files_to(bytes: libc::rlim_t) -> libc::rlim_t {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointers are to live values, and this process runs no other test.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            assert_eq!(libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit), 0);
            assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, ..limit }), 0);
        }
        limit.rlim_cur
    }

    alone(|| {
        let (profile, directory) = (capture(workload), tempfile::tempdir().unwrap());
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        assert_eq!(profile.write_to(full).unwrap_err().kind(), std::io::ErrorKind::StorageFull);

        let path = directory.path().join("a.xplane.pb");
        fs::write(&path, "the old trace").unwrap();
        let usual = limit_files_to(4096);
        let saved = profile.save(&path);
        limit_files_to(usual);
        assert!(saved.unwrap_err().to_string().contains("a.xplane.pb: File too large"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "the old trace");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
        profile.save(&path).unwrap();
        assert_eq!(facts(&Profile::load(&path).unwrap()), facts(&profile));
    });
}

#[test]
fn long_arguments_are_written_a_little_at_a_time() {
    #[derive(Default)]
    struct Pieces(Vec<Vec<u8>>);

    impl std::io::Write for Pieces {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.push(bytes.to_vec());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let profile = isolated(|| {
        for index in 0..3000 {
            let text = "x".repeat(index % 1000);
            trace_me!("query", text = text.as_str());
        }
    });
    let mut pieces = Pieces::default();
    profile.write_to(&mut pieces).unwrap();
    assert!(pieces.0.len() > 4);
    assert!(pieces.0.iter().all(|piece| piece.len() <= 256 << 10));
    assert_eq!(facts(&Profile::from_bytes(&pieces.0.concat()).unwrap()), facts(&profile));
}

#[cfg(target_os = "linux")]
mod outputs {
    use std::io::ErrorKind;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::Path;

    use super::*;

    fn bytes_of(profile: &Profile) -> Vec<u8> {
        let mut bytes = Vec::new();
        profile.write_to(&mut bytes).unwrap();
        bytes
    }

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn links_are_followed_and_stay_links() {
        let profile = isolated(workload);
        let directory = tempfile::tempdir().unwrap();
        let path = |name| directory.path().join(name);
        symlink("second", path("first")).unwrap();
        symlink("real", path("second")).unwrap();
        // The links dangle the first time.
        for _ in 0..2 {
            profile.save(path("first")).unwrap();
            assert_eq!(fs::read(path("real")).unwrap(), bytes_of(&profile));
            assert!(path("first").is_symlink() && path("second").is_symlink());
            fs::write(path("real"), "old").unwrap();
        }
        symlink("loop", path("loop")).unwrap();
        assert!(profile.save(path("loop")).is_err());
        assert!(path("loop").is_symlink());
    }

    #[test]
    fn a_device_is_written_and_its_error_is_the_cause() {
        let profile = isolated(workload);
        profile.save("/dev/null").unwrap();
        let errors = [
            profile.save("/dev/full").unwrap_err(),
            #[cfg(feature = "export")]
            profile.export("/dev/full").unwrap_err(),
        ];
        for error in errors {
            let traceme::Error::Write { cause, .. } = error else { panic!("{error}") };
            assert_eq!(cause.kind(), ErrorKind::StorageFull);
        }
    }

    #[test]
    #[cfg_attr(not(posix), ignore = "Windows has no /dev/fd")]
    fn a_descriptor_is_appended_to_only_if_it_was_opened_so() {
        let profile = isolated(workload);
        let log = tempfile::NamedTempFile::new().unwrap();
        for (appends, kept) in [(true, "old"), (false, "")] {
            fs::write(&log, "old").unwrap();
            let open = fs::File::options().write(true).append(appends).open(&log).unwrap();
            profile.save(format!("/dev/fd/{}", open.as_raw_fd())).unwrap();
            assert_eq!(fs::read(&log).unwrap(), [kept.as_bytes(), &bytes_of(&profile)].concat());
        }
    }

    #[test]
    fn a_plain_save_has_the_usual_modes_or_keeps_the_old() {
        let profile = isolated(workload);
        let directory = tempfile::tempdir().unwrap();
        let usual = directory.path().join("usual");
        fs::write(&usual, "").unwrap();
        let path = profile.save_to_logdir(directory.path()).unwrap();
        assert_eq!(mode(&path), mode(&usual));
        assert_eq!(mode(path.parent().unwrap()), mode(&directory.path().join("plugins")));
        fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        profile.save(&path).unwrap();
        assert_eq!(mode(&path), 0o640);
    }
}
