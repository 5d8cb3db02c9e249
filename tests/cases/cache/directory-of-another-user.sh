# A cache that another user owns is used only if it is setgid, and we are in its group.
# shellcheck shell=bash
# needs: root setpriv
module main.ptx <<<'.visible .entry entry() { ret; }'
STRANGER=4321 TEAM=4322
directory() { rm -rf cache; mkdir cache; chown "$1" cache; chmod "$2" cache; }
in_team() { attempt setpriv --groups=$TEAM "$LINKER" -arch "$ARCH" -o out --time main.ptx; want_ok; }
is_used() { [ -n "$(find cache -type f)" ]; }
for mode in 2755 2770; do directory $STRANGER:$STRANGER $mode; in_team; want not is_used; done
directory $STRANGER:$TEAM 770; in_team; want not is_used
directory $STRANGER:$TEAM 2777; in_team; want not is_used
directory 0:$STRANGER 2770; in_team; want not is_used

umask 007
directory $STRANGER:$TEAM 2770; in_team; want is_used
want test -z "$(find cache -type f ! -perm -060)"
chown -R $STRANGER cache; in_team; want test "$(runs ptxas)" = 0
# Nor does a directory of our own make a stranger's entries ours.
chown 0:0 cache; chmod 00700 cache; in_team; want test "$(runs ptxas)" = 1
