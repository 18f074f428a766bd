# A second or two of ordinary Perl: strings, regular expressions, hashes and sorting.
use strict;
use warnings;

my %count;
for my $round (1 .. 40) {
    my $text = join ' ', map { sprintf 'w%x-%d', $_ * 7919 % 10007, $round % 7 } 1 .. 40000;
    $count{ucfirst $1}++ while $text =~ /(\w+-[0-5])/g;
    next if $round % 8;
    my ($first) = sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
    print "$first\n";
}
